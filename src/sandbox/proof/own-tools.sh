# Comes before each probe, so that no program of the target or of a dependency stands in for one of its tools.
rest=$PATH: PATH=
while [ -n "$rest" ]; do
    case ${rest%%:*}/ in
    /deps/* | /node_modules/* | /src/* | /scratch/* | / | [!/]*) ;;
    *) PATH=${PATH:+$PATH:}${rest%%:*} ;;
    esac
    rest=${rest#*:}
done
PATH=${PATH:-/usr/bin:/bin}
