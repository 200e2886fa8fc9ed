//! Modules for packages, accounts and the kernel.

pub mod accounts;
