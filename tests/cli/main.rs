//! The commands, run as a user runs them.
#![cfg(test)]

mod inventory;
mod project;
mod run;
mod vault;
