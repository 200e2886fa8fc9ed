//! Modules for packages, accounts and the kernel.

pub mod accounts;
pub mod apt;
mod apt_lists;
pub mod authorized_key;
pub mod cron;
pub mod dnf;
mod dpkg;
pub mod getent;
pub mod git;
pub mod group;
pub mod modprobe;
pub mod package;
pub mod package_facts;
mod program;
pub mod sysctl;
pub mod user;
mod user_home;
mod user_password;
