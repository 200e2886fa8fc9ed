//! The commands, run as a user runs them.
#![cfg(test)]

mod contributing;
mod doc;
mod docs;
mod explain;
mod init;
mod inventory;
mod plan;
mod project;
mod reports;
mod run;
mod vault;

// For the code of `contributing`, which is written as part of the crate.
use quorate::{host, modules};
