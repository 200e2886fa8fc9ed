//! The primitives that Quorate needs on a machine, and the program that serves them.

pub mod protocol;
