//! The only ways out of a sandbox: the proxy, the hosts and addresses that it may reach, and the relays that lead to it.

pub mod address;
pub mod proxy;
pub mod relay;
pub mod routes;
