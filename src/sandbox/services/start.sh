# Starts each service and waits until it answers, then becomes the command.
# Five arguments for each service: name, command, test of readiness, set-up, seconds. Then -- and the command.
# The subshell keeps its variables and its children from the command.
(
    PATH=$PATH:/usr/local/bin:/usr/bin:/bin
    fail() {
        echo "auditdeck: the service $service_name $1, so the command was not run."
        if [ -s "$service_log" ]; then
            echo "The end of its log:"
            tail -c 4000 "$service_log" | tail -n 20 | sed 's/^/  /'
        fi
        exit 1
    } >&2
    while [ "$1" != -- ]; do
        service_name=$1 service_log=/scratch/.services/$1.log service_end=$(($(date +%s) + $5))
        export SERVICE_DIR="/scratch/.services/$1"
        mkdir -p "$SERVICE_DIR" || fail "has no room in /scratch"
        # In a session of its own, Ctrl-C at the command's terminal does not reach it.
        $(command -v setsid) /bin/sh -c "$2" >>"$service_log" 2>&1 &
        service_process=$!
        until timeout -s KILL "$5" /bin/sh -c "$3" >"$SERVICE_DIR.ready" 2>&1; do
            if [ -n "$service_process" ] && ! kill -0 "$service_process" 2>/dev/null; then
                # Status 0 is that of a server that has gone into the background.
                wait "$service_process" || fail "exited with status $?"
                service_process=
            fi
            if [ "$(date +%s)" -gt "$service_end" ]; then
                cat "$SERVICE_DIR.ready" >>"$service_log"
                fail "did not answer within $5 s"
            fi
            sleep 0.05
        done
        [ -z "$4" ] || timeout -s KILL "$5" /bin/sh -c "$4" >>"$service_log" 2>&1 ||
            fail "could not be set up (status $?)"
        shift 5
    done
) </dev/null || exit 125
while [ "$1" != -- ]; do shift 5; done
shift
# The shell added it.
unset PWD
exec "$@"
