//! What the engine does that has no counterpart in Ansible, and so no conformance case. The real
//! binary runs on local connections, inside a temporary folder.

#![allow(clippy::unwrap_used)]

mod check;
mod concurrency;
mod debugger;
mod defaults;
mod demo;
mod errors;
mod faults;
mod gates;
mod graph;
mod limits;
mod lookahead;
mod output;
mod parsers;
mod plugins;
mod project;
mod python;
mod reuse;
mod secrets;
mod signals;
mod transfer;
mod trust;
