# The container's first process. It runs as another user than the command, which therefore can neither
# signal nor trace it. When it exits, the kernel ends everything else.
# $1: the most seconds that the container may live, in case the supervisor is frozen.
# $2: /src, if that is writable.
PATH=/usr/local/bin:/usr/bin:/bin
trap 'exit 0' USR1
(sleep "$1"; kill -USR1 $$) &
exec 3<&0
(
    # Standard input closes when the supervisor is done, or dead.
    read -r _ <&3
    # Nothing here forks, since the command may have used up the processes.
    for file in memory.events pids.events memory/memory.oom_control pids/pids.events; do
        [ -r "/sys/fs/cgroup/$file" ] || continue
        while read -r line; do echo "${file##*/} $line"; done <"/sys/fs/cgroup/$file"
    done
    exec stat -f -c 'free %a' /scratch $2
) &
echo "ready $$"
wait $!
