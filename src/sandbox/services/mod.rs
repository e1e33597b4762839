//! Servers, such as PostgreSQL, that start inside the sandbox before the command does.
