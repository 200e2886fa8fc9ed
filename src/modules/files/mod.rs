//! Modules that manage files, and the steps that they share with other modules.

mod archive;
pub mod assemble;
pub mod blockinfile;
pub mod copy;
mod disk;
mod encoding;
pub mod fetch;
pub mod file;
pub mod find;
pub mod ini_file;
mod labels;
pub mod lineinfile;
mod links;
mod mode;
mod new_tree;
mod paths;
mod payload;
mod permissions;
mod put;
pub mod replace;
pub mod slurp;
pub mod stat;
pub mod tempfile;
pub mod template;
mod text_file;
mod times;
mod together;
mod tree;
pub mod unarchive;

pub use disk::{Disk, Scratch};
pub use paths::folder_of;
pub use payload::{PIECE, Payload, find_file};
pub use permissions::{PERMISSIONS, Permissions};
pub use put::{BACKUP, VALIDATE};
pub use stat::algorithm_named;
pub use text_file::TextFile;
