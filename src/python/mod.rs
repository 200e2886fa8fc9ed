//! Ansible's Python modules and plugins, for what has no native form. Nothing here starts Python until it is needed.

mod actions;
pub mod helper;
pub mod install;
pub mod modules;
pub mod plugins;
pub mod runtime;
