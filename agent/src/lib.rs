//! The primitives that Quorate needs on a machine, and the program that serves them.

mod arrival;
mod cancel;
mod change;
mod checksum;
mod http;
mod inspect;
pub mod login;
mod machine;
mod network;
mod path_bytes;
mod process;
pub mod protocol;
mod refusal;
mod replace;
mod server;
mod watch;
pub mod wire;
mod workers;

pub use cancel::Cancel;
pub use machine::Machine;
pub use server::serve;
pub use workers::dispatch;

/// This crate's program, for Linux on one CPU.
pub struct Program {
    pub bytes: &'static [u8],
    pub sha256: &'static str,
}

/// Empty if none could be built here.
#[cfg(feature = "embedded")]
pub static PROGRAMS: &[Program] = include!(concat!(env!("OUT_DIR"), "/programs.rs"));
