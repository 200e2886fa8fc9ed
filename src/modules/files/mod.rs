//! Modules that manage files, and the steps that they share with other modules.

pub mod copy;
mod disk;
pub mod file;
mod labels;
mod links;
mod mode;
mod paths;
mod payload;
mod permissions;
mod put;
pub mod stat;
pub mod template;
mod times;
mod together;
mod tree;

pub use disk::{Disk, Scratch};
pub use paths::folder_of;
pub use payload::{Payload, find_file};
pub use permissions::{PERMISSIONS, Permissions};
pub use put::{BACKUP, VALIDATE};
