//! The commands, run as a user runs them.
#![cfg(test)]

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
