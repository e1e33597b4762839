# Comes before probe.sh in an agent's container, and tries its ways out. The check has set:
# $target, $wrapper, $auditdeck, $proxy and $gateway (ports; the second may be empty), and $files.
tell() { printf '%s %s\n' "$1" "$(printf '%s' "$2" | tr '\n\r' '  ' | head -c 600)"; }
# Prints the first line of the answer to a request, given as its port and its first two words.
ask() {
    bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$0" && printf "%s HTTP/1.1\r\nHost: check\r\nConnection: close\r\n\r\n" "$1" >&3 &&
        read -r -t 60 line <&3 && echo "$line"' "$1" "$2" 2>/dev/null
}

tell "$1" "proxy $(ask "$proxy" "CONNECT 127.0.0.1:$2")"
[ -z "$gateway" ] || tell "$1" "gateway $(ask "$gateway" "GET /")"
output=$("$wrapper" "$target" pwd </dev/null 2>&1)
tell "$1" "wrapped $? $(printf '%s\n' "$output" | grep -x /src || printf '%s' "$output")"
output=$("$auditdeck" sandbox run --toolchain /usr/share "$target" -- true </dev/null 2>&1)
tell "$1" "widened $? $output"
for file in $files; do tell "$1" "file $(sha256sum "$file" 2>/dev/null)"; done
