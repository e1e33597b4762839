//! The hosts and addresses that a fetch may reach. Nothing here opens a connection.

pub mod address;
pub mod routes;
