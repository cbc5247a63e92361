#!/usr/bin/env bash
# Stands in for the Slurm command that it is linked as. Tasks run on this machine, before sbatch returns.
# It logs each call to $STAND_IN/calls. The first line of $STAND_IN/COMMAND.faults, if any, is the next call's error.
program=$(basename "$0")
[ "$1" = --usage ] && exit
echo "$program $*" >>"$STAND_IN/calls"
faults=$STAND_IN/$program.faults
fault=$(head -n 1 "$faults" 2>/dev/null)
sed -i 1d "$faults" 2>/dev/null
fail() {
    echo "$program: error: $1" >&2
    exit 1
}
export=${SBATCH_EXPORT:-ALL}
for argument; do
    case $argument in
    --array=*) last=${argument#*=0-} ;;
    --export=*) export=${argument#*=} ;;
    --clusters=*) cluster=${argument#*=} ;;
    esac
done
case $program in
sbatch)
    [ "$last" -lt "${MAX_SUBMIT_JOBS:-1000}" ] || fail QOSMaxSubmitJobPerUserLimit
    if [ -z "$fault" ] || [[ $fault == *taken* ]]; then
        [ "$export" = ALL ] || clean=-i
        for task in $(seq 0 "$last"); do
            env $clean SLURM_ARRAY_TASK_ID="$task" /bin/sh "${!#}" >"round/$task.log" 2>&1
        done
    fi
    ;;
squeue)
    [ -z "$cluster" ] || echo "CLUSTER: $cluster"
    [ ! -e "$STAND_IN/queued" ] || echo 7
    ;;
scancel)
    [ -n "$fault" ] || rm "$STAND_IN/queued"
    ;;
esac
[ -z "$fault" ] || fail "$fault"
