#!/usr/bin/env bash
# Unwinds an archive in shards with GNU parallel, and merges them. See archives.md.
set -euo pipefail

if (($# < 3)); then
	echo "usage: $0 SHARDS ARCHIVE OUTDIR [OPTION OF unspool batch]..." >&2
	exit 2
fi
shards=$1 archive=$2 out=$3
shift 3
unspool=${UNSPOOL:-unspool}

# Exit status 3 means that some inputs were bad, which the manifest records.
command=$(printf '%q ' "$unspool" batch "$archive" -o "$out" -j "${CPUS:-1}" "$@")
for ((shard = 1; shard <= shards; shard++)); do
	echo "$command --shard $shard/$shards || [ \$? = 3 ]"
done | parallel

"$unspool" merge "$out" -o "$out/merged.folded" --manifest "$out/manifest.jsonl"
