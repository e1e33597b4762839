# Asks each program for its version, in a directory where no file of the target can steer it.
# Each argument is a command. A line says: its number, its status, and the first line that has a digit.
cd /scratch || exit
kept=
IFS=:
for directory in $PATH; do
    case $directory in /src | /src/* | /node_modules/* | /deps/*) ;; /*) kept=$kept:$directory ;; esac
done
unset IFS
PATH=${kept#:}
number=0
for command; do
    said=$($command 2>&1 </dev/null)
    echo "$number $? $(printf '%s\n' "$said" | grep '[0-9]' | head -n 1)"
    number=$((number + 1))
done
