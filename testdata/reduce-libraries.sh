#!/usr/bin/env bash
# reduce-libraries.sh ROOT DUMP...: cuts each library under ROOT that isn't ours down to the tables
# that unwinding these dumps needs, and removes those that it doesn't need.
set -euo pipefail

unspool=${BUILD:-$(dirname "$0")/../build}/unspool
root=$1
store=$(mktemp -d)
trap 'rm -rf "$store"' EXIT

for dump in "${@:2}"; do
	DEBUGINFOD_URLS='' "$unspool" trim "$dump" --binaries "$root" --store "$store" -o - >/dev/null
done
find "$root" -type f ! -path "$root/opt/*" | while read -r library; do
	tables=$store/$(readelf -n "$library" | sed -n 's/.*Build ID: //p').tables
	rm "$library"
	[[ ! -e $tables ]] || install -m 644 "$tables" "$library"
done
find "$root" -xtype l -delete
