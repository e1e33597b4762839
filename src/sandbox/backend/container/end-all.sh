# Kills every other process of the command's user, and succeeds once none is left.
tries=0
while [ $((tries += 1)) -le 1000 ]; do
    kill -KILL -1
    alive=
    for status in /proc/[0-9]*/status; do
        [ "$status" = "/proc/$$/status" ] && continue
        while read -r key user _; do
            [ "$key $user" = "Uid: 65534" ] && alive=1
        done <"$status"
    done
    [ -z "$alive" ] && exit 0
    sleep 0.01
done 2>/dev/null
exit 1
