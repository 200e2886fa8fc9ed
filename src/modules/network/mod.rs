//! Modules that use the network from the host, and those that wait for it.

mod body;
mod credentials;
pub mod get_url;
mod sockets;
pub mod uri;
pub mod wait_for;
mod web;
