# The arguments are further options for the server.
serve() {
    if ! server=$(command -v redis-server || command -v valkey-server); then
        echo "redis-server is not in the sandbox. Install the package redis-server, or use an image that has it."
        exit 127
    fi
    exec "$server" --dir "$SERVICE_DIR" --save '' "$@"
}
