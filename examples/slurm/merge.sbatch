#!/usr/bin/env bash
# Merges what the shards have measured. It fails, after merging, if one of them did not finish.
#SBATCH --job-name=npu-tune-merge
#SBATCH --ntasks=1
#SBATCH --time=10
set -euo pipefail

program=$1 database=$2 folder=$3 shards=$4

found=() status=0
for ((number = 1; number <= shards; number++)); do
  if [[ -e $folder/$number.jsonl ]]; then found+=("$folder/$number.jsonl"); fi
  if [[ ! -e $folder/$number.done ]]; then
    echo "shard $number did not finish; see $folder/$number.log" >&2
    status=1
  fi
  rm -f -- "$folder/$number.done"
done
if ((${#found[@]})); then "$program" --merge -o "$database" -- "${found[@]}"; fi
exit "$status"
