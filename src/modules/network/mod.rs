//! Modules that use the network from the host, and those that wait for it.

mod body;
mod credentials;
mod digest;
pub mod get_url;
mod gzip;
pub mod redirects;
mod sockets;
pub mod uri;
pub mod wait_for;
mod web;
