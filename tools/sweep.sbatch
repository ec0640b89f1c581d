#!/usr/bin/env bash
# Usage: sbatch [--array=1-N] [--cpus-per-task=C] tools/sweep.sbatch DIR SCENARIO [SWEEP-FLAG...]
# Each task of the array makes one shard of the sweep, on all the cores that it is given. DIR must be on a file
# system that the nodes share. When the array has ended: faultline report DIR
# A task that is requeued, and an array that is submitted again, resume where they stopped.
#SBATCH --job-name=faultline
#SBATCH --array=1-4
#SBATCH --requeue
#SBATCH --output=faultline-%A_%a.log
set -euo pipefail
exec "${FAULTLINE:-faultline}" sweep "${@:2}" --out "$1" --jobs "${SLURM_CPUS_PER_TASK:-1}"
