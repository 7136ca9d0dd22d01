#!/usr/bin/env bash
# One shard of a tuning run. submit.sh starts it as a job array.
#SBATCH --job-name=npu-tune
#SBATCH --nodes=1
# A neighbour on the node would spoil the measurements.
#SBATCH --exclusive
set -euo pipefail

program=$1 model=$2 database=$3 folder=$4 shards=$5
shift 5
shard=$folder/$SLURM_ARRAY_TASK_ID

rm -f -- "$shard.done"
# It goes on from all that is known, whichever shard found it.
if [[ -e $database ]]; then
  "$program" --merge -o "$shard.jsonl" -- "$database"
fi
"$program" -o "$shard.jsonl" --shard "$SLURM_ARRAY_TASK_ID/$shards" "$@" -- "$model"
touch -- "$shard.done"
