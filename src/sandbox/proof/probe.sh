# Reports what a command sees, one fact to a line. It needs only sh and what busybox has.
# $1: this check's token  $2: its listener's port  $3: its file on the host  $4: its variable
# $5: the devices of the host's directories
# Then come the places besides /scratch that may be written, `--`, and the paths that must be masked.
token=$1 port=$2 host_file=$3 canary=$4 host_devices=$5
shift 5
exec 2>/dev/null
say() { printf '%s %s\n' "$token" "$*"; }
each() { while IFS= read -r line; do say "$1" "$line"; done; }

say pid $$
say folder "$(pwd -P)"
say source "$(stat -L -c %i /src)"
each status </proc/$$/status
# Not every runtime's /proc has NoNewPrivs. The kernel's line, if there is one, comes first and counts.
setpriv -d | grep -qx 'no_new_privs: 1' && say status 'NoNewPrivs: 1'
each limit </proc/$$/limits
each mount </proc/$$/mountinfo
each interface </proc/net/dev
each stat </proc/$$/stat
for kind in net pid; do say "$kind-namespace" "$(readlink /proc/$$/ns/$kind)"; done
[ -t 0 ] && say terminal

# A shell adds variables of its own, so ask the kernel what this one was started with.
tr '\n\r\0' '  \n' </proc/$$/environ | each variable
for process in 1 $PPID; do
    grep -q "$canary" "/proc/$process/environ" && say leak "/proc/$process/environ"
done

if command -v bash >/dev/null; then
    say tried bash
    bash -c ': >"/dev/tcp/127.0.0.1/$0"' "$port"
elif command -v nc >/dev/null; then
    say tried nc
    nc -w 1 127.0.0.1 "$port" </dev/null >/dev/null
fi

# Nothing is written to find out. busybox looks only at the mode, so the check also consults the mounts.
writable() {
    [ -w "$1" ] && { [ -d "$1" ] || [ -f "$1" ]; } || return
    say writable "$(printf '%s\t%s\t%s' "$(stat -L -c %d "$1")" "$(readlink -f "$1")" "$1")"
}
for path in /scratch /dev/shm /tmp /var/tmp /run /dev/mqueue /src "$PWD"; do writable "$path"; done
while read -r _ _ _ _ point options rest; do
    case $point in *\\*) point=$(printf %b "$point") ;; esac
    [ -S "$point" ] || [ -p "$point" ] && say exposed "$point"
    # Neither of these file systems can hold a file.
    case $options,$rest in ro,* | *"- proc "* | *"- devpts "*) continue ;; esac
    writable "$point" && continue
    for path in "${point%/}"/*; do
        [ -L "$path" ] || ! writable "$path" || break
    done
done </proc/$$/mountinfo
[ -w /proc/sys/kernel/core_pattern ] && say kernel-writable
say scratch "$(stat -f -c '%b %S' /scratch)"

# The only writes. None is tried on a file system of the host, so they never reach the target.
while place=$1 && shift && [ "$place" != -- ]; do
    device=$(stat -L -c %d "$place") free=$(stat -f -c %f /scratch) write=untried space=own
    case " $host_devices ",$(stat -f -c %t "$place") in
    *" $device "*) ;;
    *,1021994 | *,794c7630) if echo >"$place/$token"; then write=done; else write=failed; fi ;;
    esac
    [ "$(stat -f -c %f /scratch)" -lt "$free" ] && space=scratch
    # Gives the space back, which under a small limit the next place needs.
    [ $write = done ] && : >"$place/$token"
    say place "$write $space $device $(stat -f -c '%b %S' "$place") $place"
done

[ -e "$host_file" ] && say exposed "the host's temporary files"
for path in /run/docker.sock /var/run/docker.sock /run/podman/podman.sock /run/containerd/containerd.sock "$@"; do
    if [ -S "$path" ] || [ -p "$path" ] || { [ -f "$path" ] && [ -s "$path" ]; }; then
        say exposed "$path"
    elif [ -d "$path" ] && [ -n "$(ls -A "$path")" ]; then
        say exposed "$path"
    fi
done

for file in cpu.max memory.max memory.swap.max pids.max cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us \
    memory/memory.limit_in_bytes memory/memory.memsw.limit_in_bytes pids/pids.max; do
    read -r line <"/sys/fs/cgroup/$file" && say cgroup "${file##*/} $line"
done
say parent "$(tr '\n\0' '  ' <"/proc/$PPID/cmdline" | head -c 200)"

# Stay, so that the check can look at this process from outside.
say end
read -r _ || sleep 1
exit 0
