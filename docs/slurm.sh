#!/usr/bin/env bash
# Unwinds an archive as a Slurm job array, and merges the shards in a job that waits for it.
# Prints the ID of that last job. See archives.md.
set -euo pipefail

if (($# < 3)); then
	echo "usage: $0 SHARDS ARCHIVE OUTDIR [OPTION OF unspool batch]..." >&2
	exit 2
fi
shards=$1 archive=$2 out=$3
shift 3
unspool=${UNSPOOL:-unspool}
logs=$out/logs
mkdir -p "$logs"

# Exit status 3 means that some inputs were bad, which the manifest records.
array=$(
	sbatch --parsable --job-name=unspool --array="1-$shards" --cpus-per-task="${CPUS:-1}" \
		--output="$logs/%a.log" /dev/stdin "$unspool" "$shards" "$archive" -o "$out" "$@" <<-'JOB'
			#!/bin/sh
			unspool=$1 shards=$2
			shift 2
			"$unspool" batch --shard "$SLURM_ARRAY_TASK_ID/$shards" -j "$SLURM_CPUS_PER_TASK" "$@" ||
				[ $? = 3 ]
		JOB
)

sbatch --parsable --job-name=unspool-merge --dependency="afterok:${array%;*}" \
	--kill-on-invalid-dep=yes --output="$logs/merge.log" /dev/stdin "$unspool" "$out" <<-'JOB'
		#!/bin/sh
		exec "$1" merge "$2" -o "$2/merged.folded" --manifest "$2/manifest.jsonl"
	JOB
