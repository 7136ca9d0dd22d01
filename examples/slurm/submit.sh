#!/usr/bin/env bash
# Usage: submit.sh MODEL DATABASE SHARDS [OPTION...]
#
# Tunes MODEL in a Slurm job array of SHARDS jobs, and then merges their results into DATABASE.
# The options go to npu-tune, and --budget is each job's. Prints the number of the merging job.
#
#   NPU_TUNE     the program; by default npu-tune on the PATH
#   TUNE_SBATCH  more options for the array's sbatch, such as "--constraint=zen4 --time=20"
set -euo pipefail

if (($# < 3)) || [[ ! $3 =~ ^[1-9][0-9]*$ ]]; then
  sed -n '2,8s/^# \?//p' "$0" >&2
  exit 2
fi
model=$1 database=$2 shards=$3
shift 3
here=$(dirname "$(readlink -f "$0")")
read -r -a sbatch_options <<<"${TUNE_SBATCH:-}"

fail() {
  echo "submit.sh: $1" >&2
  exit 1
}

[[ -r $model ]] || fail "cannot read '$model'"
program=$(command -v "${NPU_TUNE:-npu-tune}") || fail "cannot find npu-tune; set NPU_TUNE"

# Each shard has a file of its own, since not every network file system has locks.
folder=$(readlink -m -- "$database.shards")
mkdir -p -- "$folder"
# In a log's name sbatch gives % a meaning.
logs=${folder//%/%%}

array=$(sbatch --parsable --array="1-$shards" --output="$logs/%a.log" "${sbatch_options[@]}" \
  "$here/tune.sbatch" "$program" "$model" "$database" "$folder" "$shards" "$@")
# What a shard measured is worth keeping even if it was then cancelled or ran out of time.
merge=$(sbatch --parsable --dependency="afterany:${array%%;*}" --output="$logs/merge.log" \
  "$here/merge.sbatch" "$program" "$database" "$folder" "$shards")
echo "${merge%%;*}"
