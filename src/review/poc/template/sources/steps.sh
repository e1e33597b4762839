# The steps of the PoC, which run the target's own programs from /src. A command that fails ends its step.
# `setup` leaves any secret in /scratch/secret, for a step to plant. The token is $POC_TOKEN.
set -eu

report() {
    printf '\nVULNERABLE: %s\n' "$*"
}

fail() {
    echo "$*" >&2
    exit 1
}

attack() {
    # @ATTACK@
    fail "the attack is unfinished"
}

control() {
    # @CONTROL@
    fail "the control is unfinished"
}
@if witness

witness() {
    # @WITNESS@
    fail "the witness is unfinished"
}
@end

"$1"
