#!/usr/bin/env bash
# Starts a cluster of one node, runs docs/slurm.sh on it and compares with an unsharded batch.
# `make test-slurm` gives it network and host name namespaces of its own.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
export UNSPOOL=${BUILD:-$root/build}/unspool PATH=$PATH:/usr/sbin:/sbin
unset DEBUGINFOD_URLS "${!SLURM_@}" "${!SBATCH_@}"
if [[ -n $(ip -o link show up) ]]; then
	echo "$0 needs a new network namespace; run make test-slurm" >&2
	exit 2
fi

work=$(mktemp -d)
daemons=()

finish() {
	(($? == 0)) || tail -n 15 "$work"/*.log "$work"/shard*/logs/* >&2 || true
	((${#daemons[@]} == 0)) || kill "${daemons[@]}" || true
	wait
	rm -rf "$work"
}
trap finish EXIT

# start DAEMON [ARGUMENT]...
start() {
	"$@" >"$work/$1.log" 2>&1 &
	daemons+=($!)
}

# await COMMAND...
await() {
	for _ in {1..240}; do
		! "$@" || return 0
		sleep 0.5
	done
	echo "gave up waiting for: $*" >&2
	return 1
}

node_is_idle() {
	[[ $(sinfo -h -o %t) == idle ]]
}

queue_is_empty() {
	local jobs
	jobs=$(squeue -h) && [[ -z $jobs ]]
}

start_cluster() {
	hostname localhost
	ip link set lo up
	# getaddrinfo gives no IPv4 address while 127.0.0.1 is the only one.
	ip address add 127.0.0.2/8 dev lo
	chmod 755 "$work"
	mkdir state spool
	mungekey --create --keyfile "$work/munge.key"
	export SLURM_CONF=$work/slurm.conf
	cat >"$SLURM_CONF" <<-CONF
		ClusterName=unspool
		SlurmctldHost=localhost(127.0.0.1)
		SlurmctldPort=16817
		SlurmdPort=16818
		CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
		SlurmUser=root
		AuthInfo=socket=$work/munge.socket
		StateSaveLocation=$work/state
		SlurmdSpoolDir=$work/spool
		SlurmctldPidFile=$work/slurmctld.pid
		SlurmdPidFile=$work/slurmd.pid
		ProctrackType=proctrack/pgid
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU
		SchedulerParameters=batch_sched_delay=0,sched_interval=1
		SlurmdParameters=config_overrides
		MailProg=/bin/true
		NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
		PartitionName=all Nodes=localhost Default=YES State=UP
	CONF
	start munged --foreground --key-file="$work/munge.key" --socket="$work/munge.socket" \
		--pid-file="$work/munge.pid" --seed-file="$work/munge.seed"
	await test -S munge.socket
	start slurmctld -D
	start slurmd -D -N localhost
	await node_is_idle
}

cd "$work"
start_cluster
mkdir 'an archive'
cp -rL "$root"/testdata/{chain,deep,forks,signal,threads,perf,core,snapshot} 'an archive'
echo junk >'an archive/bad.spool'
options=(--binaries "$root/testdata/binaries" -f jsonl)

"$UNSPOOL" batch 'an archive' -o whole "${options[@]}" || (($? == 3))
merge=$(CPUS=2 "$root/docs/slurm.sh" 3 'an archive' 'sharded run' "${options[@]}")
await queue_is_empty
[[ $(scontrol show job "$merge") == *JobState=COMPLETED* && -s whole/merged.folded ]]
diff -r -x logs -x '*-of-3.*' whole 'sharded run'
echo "ok: 3 shards under Slurm give the unsharded results, manifest and merged profile"

merge=$("$root/docs/slurm.sh" 2 absent 'shards that fail')
await queue_is_empty
[[ $(scontrol show job "$merge") == *JobState=CANCELLED* ]]
echo "ok: a failed shard cancels the merge"
