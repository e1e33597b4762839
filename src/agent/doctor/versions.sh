# Asks each program for its version, in a folder where no file of the target can steer it.
# Each argument is a command. A line says: its number, its status, and the first line that has a digit.
cd /scratch || exit
kept=
IFS=:
for folder in $PATH; do
    case $folder in /src | /src/* | /node_modules/* | /deps/*) ;; /*) kept=$kept:$folder ;; esac
done
unset IFS
PATH=${kept#:}
number=0
for command; do
    said=$($command 2>&1 </dev/null)
    echo "$number $? $(printf '%s\n' "$said" | grep '[0-9]' | head -n 1)"
    number=$((number + 1))
done
