//! `retry_files_enabled`: the hosts that a playbook has lost, in a file for `--limit`.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::context::Context;
use crate::inventory::HostName;
use crate::report::Event;

pub fn write(context: &Context, playbook: &Path, cut_off: &[HostName]) {
    let ledger = context.ledger.lock();
    let lost = BTreeSet::from_iter(ledger.failed.iter().chain(&ledger.unreachable).chain(cut_off).cloned());
    drop(ledger);
    if lost.is_empty() || !context.settings.writes_retry_files {
        return;
    }
    let text = lost.iter().flat_map(|host| [host, "\n"]).collect();
    match save(text, playbook, context.settings.retry_folder.as_deref()) {
        Ok(path) => context.emit(Event::RetryFile(&path)),
        Err(error) => context.warn(&format!("there is no retry file: {error}")),
    }
}

fn save(text: String, playbook: &Path, folder: Option<&Path>) -> io::Result<PathBuf> {
    let mut path = crate::files::normalize(&std::path::absolute(playbook)?.with_extension("retry"));
    if let Some((folder, name)) = folder.zip(path.file_name()) {
        fs_err::create_dir_all(folder)?;
        path = folder.join(name);
    }
    fs_err::write(&path, text).map(|()| path)
}
