//! The primitives that Quorate needs on a machine, and the program that serves them.

mod cancel;
mod change;
mod checksum;
mod http;
mod inspect;
mod machine;
mod network;
mod path_bytes;
mod process;
pub mod protocol;
mod refusal;
mod replace;
mod server;
pub mod wire;

pub use cancel::Cancel;
pub use machine::Machine;
pub use server::serve;

/// This crate's program, for Linux on the CPU that it was built for. Empty if it could not be built here.
#[cfg(feature = "embedded")]
pub static BINARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent"));

#[cfg(feature = "embedded")]
pub const BINARY_SHA256: &str = env!("AGENT_SHA256");
