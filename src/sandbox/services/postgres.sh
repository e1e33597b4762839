# Distributions keep the server's programs off PATH, in a directory for each version. The newest is used.
if ! command -v initdb >/dev/null; then
    initdb=$(ls /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb 2>/dev/null | sort -V | tail -n 1)
    PATH=${initdb:+${initdb%/*}:}$PATH
fi
# What the command's own clients are told does not apply here.
unset PGHOSTADDR PGOPTIONS PGSERVICE

# $1: the port
serve() {
    if ! command -v initdb >/dev/null; then
        echo "PostgreSQL's initdb is not in the sandbox. Install the package postgresql, or use an image that has it."
        exit 127
    fi
    initdb --pgdata="$SERVICE_DIR/data" --username=postgres --auth=trust --encoding=UTF8 --locale=C.UTF-8 \
        --no-sync --wal-segsize=1 >/dev/null || exit
    # The data is thrown away, and its write-ahead log counts against the disk limit.
    exec postgres -D "$SERVICE_DIR/data" -p "$1" -k /scratch -c listen_addresses=localhost \
        -c fsync=off -c full_page_writes=off -c min_wal_size=2MB -c max_wal_size=32MB
}

# $1: the port
answers() {
    pg_isready --host=/scratch --port="$1" --username=postgres --dbname=postgres
}

# $1: the port  $2: the user  $3: the database
create() {
    export PGHOST=/scratch PGPORT="$1" PGUSER=postgres PGDATABASE=postgres
    [ "$2" = postgres ] || createuser --superuser -- "$2" || exit
    [ "$3" = postgres ] || createdb --owner="$2" -- "$3"
}
