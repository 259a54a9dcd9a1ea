#!/usr/bin/env bash
# Runs a sweep on a one-node Slurm of its own, on loopback. Needs root and Debian's slurm-wlm.
set -euo pipefail
cd "$(dirname "$0")/.."
export WANDB_MODE=offline WANDB_ERROR_REPORTING=false
tsrep=$PWD/.venv/bin/tsrep

state=$(mktemp -d)
chmod 755 "$state"
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$state"' EXIT
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=tsrep
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=node Default=YES
CONF

mungekey --keyfile "$state/munge.key"
munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
  --pid-file "$state/munge.pid" --seed-file "$state/munge.seed" 2>"$state/munge.log" &
until [[ -S $state/munge.socket ]]; do sleep 0.2; done
slurmctld -D >"$state/slurmctld.log" 2>&1 &
slurmd -D -N node >"$state/slurmd.log" 2>&1 &
timeout 60 bash -c 'until sinfo -h -t idle -o %n | grep -q .; do sleep 1; done' \
  || { tail "$state"/*.log; exit 1; }

out="$state/my sweep"
sweep=("$tsrep" sweep conf=smoke/forecast 'grid.seed=[0,1,2]' slurm.cpus_per_task=1 "out=$out")

echo "== A sweep that is killed and started again finds its jobs in the queue"
"${sweep[@]}" &
timeout 120 bash -c "until [[ -f '$out/.slurm/jobs.json' ]]; do sleep 0.2; done"
kill -9 $!
submitted=$(cat "$out/.slurm/jobs.json")
"${sweep[@]}"
[[ $(cat "$out/.slurm/jobs.json") == "$submitted" ]]
[[ $(cat "$out"/seed=*/log.txt | grep -c '^epoch 2') == 3 ]]

echo "== A run on two devices, within one job"
"$tsrep" sweep conf=smoke/forecast 'grid.trainer.devices=[2]' slurm.cpus_per_task=2 "out=$state/ddp"
echo "== Passed"
