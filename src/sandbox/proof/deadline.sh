# Outstays a short time limit, beside a child that has left the session and ignores SIGTERM.
# Both end by themselves. $1: this check's token  $2: seconds
command -v setsid >/dev/null && detach=setsid
$detach sh -c 'trap "" TERM HUP; echo "$0 started"; sleep "$1"; echo "$0 survived"' "$1" "$2" 2>/dev/null &
sleep "$2"
echo "$1 survived"
