#!/bin/sh
# The Docker wrapper that operators write by hand: WRAPPER TARGET CMD...
target=$1
shift
exec docker run --rm --interactive --pull never --network none --read-only --user 65534:65534 \
    --cap-drop ALL --security-opt no-new-privileges --memory 2g --memory-swap 2g --cpus 1 --pids-limit 256 \
    --ulimit fsize=536870912 --tmpfs /scratch:rw,exec,size=512m,mode=1777 \
    --volume "$target:/src:ro" --workdir /src "${AUDIT_IMAGE:-debian:12-slim}" \
    env -i PATH=/usr/local/bin:/usr/bin:/bin HOME=/scratch TMPDIR=/scratch timeout --kill-after=10 600 "$@"
