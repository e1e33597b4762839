# Writes one file of /scratch between two lines of facts about it, following no link. $1: its path.
path=/scratch
rest=$1/
while [ -n "$rest" ]; do
    path=$path/${rest%%/*}
    rest=${rest#*/}
    [ -L "$path" ] && echo link && exit
    [ -e "$path" ] || { echo missing; exit; }
done
facts() { stat -c '%f %h %s %i %Z' "$path"; }
facts
[ -f "$path" ] && cat "$path" && facts
