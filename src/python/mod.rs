//! Ansible's Python modules and plugins, for what has no native form. Nothing here starts Python until it is needed.

pub mod helper;
pub mod runtime;
