#!/usr/bin/env bash
# A throwaway one-node Slurm that listens on loopback alone, from Debian's slurm-wlm and munge. It needs root.
#
#   tests/slurm/start.sh FOLDER [PORT] &     # runs until it is sent SIGTERM; uses PORT and PORT + 1
#   export SLURM_CONF=FOLDER/slurm.conf
#   numeral-arith sweep heads --executor slurm
set -euo pipefail
mkdir -p "$1"
folder=$(realpath "$1")
port=${2:-16817}

# The daemons bind to the address of the host's name, so they get a namespace in which that name is localhost.
if [ "$(hostname)" != localhost ]; then
    exec unshare --uts bash -c 'hostname localhost && exec "$@"' - "$0" "$folder" "$port"
fi

mkdir -p "$folder/state" "$folder/spool"
(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$folder/munge.socket
SlurmUser=root
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
CONF

# The state is thrown away, and slurmd can wait for ever when it is asked politely.
trap 'kill -KILL $(jobs -p) 2>/dev/null' EXIT
munged --foreground --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munged.pid" --seed-file "$folder/munge.seed" &
for _ in $(seq 100); do [ -S "$folder/munge.socket" ] || sleep 0.1; done
slurmctld -D &
slurmd -D -N localhost &
wait -n
