#!/usr/bin/env bash
# Installs Debian's Slurm and munge without starting their services, now or at the next boot.
set -euo pipefail

missing=()
for package in munge slurmctld slurmd slurm-client iproute2; do
	[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
		missing+=("$package")
done
((${#missing[@]})) || exit 0

policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
	trap 'rm "$policy"' EXIT
	printf '#!/bin/sh\nexit 101\n' >"$policy"
	chmod +x "$policy"
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
for package in "${missing[@]}"; do
	[[ ! -e /etc/init.d/$package ]] || update-rc.d "$package" disable
done
