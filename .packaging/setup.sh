#!/usr/bin/env bash
# setup.sh GOAL...: installs the missing Debian packages that needs/goals gives for these goals of make.
set -euo pipefail
shopt -s extglob
cd "$(dirname "$0")/needs"

lists_of() {
	local pattern lists
	while read -r pattern lists; do
		# shellcheck disable=SC2053
		[[ $1 != @($pattern) ]] || break
	done <goals
	echo "$lists"
}

# This machine's own compiler stands in for the cross compiler to it.
is_cross_to_here() {
	[[ $1 == *-"${machine/_/-}"-linux-gnu || $1 == libc6-dev-"$architecture"-cross ]]
}

machine=$(uname -m)
architecture=$(dpkg --print-architecture)
# shellcheck disable=SC2016
states=$(dpkg-query -Wf '<${Package} ${db:Status-Status}>')
missing=()
while read -r package _ program; do
	[[ $states == *"<$package installed>"* ]] || is_cross_to_here "$package" ||
		command -v "$program" >/dev/null || missing+=("$package")
done < <(for goal; do
	for list in $(lists_of "$goal"); do grep -v '^#' "$list.list"; done
done | sort -u)
((${#missing[@]})) || exit 0

sudo=()
((EUID == 0)) || sudo=(sudo)
echo Installing "${missing[@]}"
"${sudo[@]}" apt-get update -qq
"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
