//! The part of the add-ons that lives on a node: their files, `on_join` and `on_remove`.

use std::path::PathBuf;

use futures_util::future::try_join_all;

use crate::host::{Algorithm, FileKind, Stat};
use crate::k3s::cluster::run_lines;
use crate::k3s::layout::Layout;
use crate::k3s::modules::upload::upload;
use crate::k3s::node::Record;
use crate::k3s::wanted::addons::{self, Addon, AddonFile, Source};
use crate::modules::files::{Payload, find_file, folder_of};
use crate::modules::{Call, Failure};

pub struct AddonDrift {
    /// The files to write or to take over, each with its mode and with what is there now.
    pub files: Vec<(PathBuf, u32, Payload, Option<Stat>)>,
    pub former_files: Vec<PathBuf>,
    pub joining: Vec<String>,
    pub leaving: Vec<String>,
}

pub async fn payload_of(call: &Call<'_>, file: &AddonFile) -> Result<Payload, Failure> {
    match &file.source {
        Source::Text(text) => Ok(text.clone().into_bytes().into()),
        Source::File(name) => Payload::from_controller(call, &find_file(call, "files", name)?).await,
    }
}

impl AddonDrift {
    pub async fn of(call: &Call<'_>, layout: &Layout, record: &Record) -> Result<Self, Failure> {
        let (host, wanted) = (&layout.found.host, &layout.wanted.addons);
        let files: Vec<&AddonFile> = addons::files_of(wanted).collect();
        let mut comparisons = Vec::new();
        for file in &files {
            comparisons.push(async move {
                let payload = payload_of(call, file).await?;
                let stat = host.inspect(&file.dest, false, Some(Algorithm::Sha1)).await?;
                if stat.as_ref().is_some_and(|stat| stat.kind != FileKind::File) {
                    let problem = format!("an add-on is to write {}, which is a link or a folder", file.dest.display());
                    return Err(Failure::invalid(problem));
                }
                let is_right =
                    |stat: &Stat| stat.checksum.as_ref() == Some(&payload.checksum) && stat.mode == file.mode;
                let is_done = stat.as_ref().is_some_and(is_right) && record.addon_files.contains_key(&file.dest);
                Ok((!is_done).then(|| (file.dest.clone(), file.mode, payload, stat)))
            });
        }
        let is_here = |name: &String| wanted.iter().any(|addon| addon.name == *name && addon.is_for_node);
        let is_new = |addon: &&Addon| addon.has_commands_here() && !record.addons.contains_key(&addon.name);
        let is_former = |path: &&PathBuf| files.iter().all(|file| file.dest != **path);
        Ok(Self {
            files: try_join_all(comparisons).await?.into_iter().flatten().collect(),
            former_files: record.addon_files.keys().filter(is_former).cloned().collect(),
            joining: wanted.iter().filter(is_new).map(|addon| addon.name.clone()).collect(),
            leaving: record.addons.keys().filter(|name| !is_here(name)).cloned().collect(),
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|(path, ..)| path).chain(&self.former_files)
    }

    pub fn reasons(&self) -> impl Iterator<Item = String> {
        let joining = self.joining.iter().map(|name| format!("it takes on the add-on {name}"));
        joining.chain(self.leaving.iter().map(|name| format!("it gives up the add-on {name}")))
    }

    /// Before any file changes, so that `on_remove` still finds its add-on's.
    pub async fn give_up(&self, call: &Call<'_>, layout: &Layout, record: &mut Record) -> Result<(), Failure> {
        for name in &self.leaving {
            let on_remove = record.addons.remove(name).unwrap_or_default();
            // Under another name, which may be a slip, it is still the same add-on.
            let carries_on = |addon: &Addon| self.joining.contains(&addon.name) && addon.on_remove == on_remove;
            if !layout.wanted.addons.iter().any(carries_on) {
                run_lines(call, call.host_name(), &format!("the on_remove of {name}"), &on_remove).await?;
            }
            call.apply(record.saving()?).await?;
        }
        for path in &self.former_files {
            call.apply(record.giving_back(&layout.found.host, path).await?).await?;
            record.addon_files.remove(path);
            call.apply(record.saving()?).await?;
        }
        Ok(())
    }

    pub async fn take_on(&self, call: &Call<'_>, layout: &Layout, record: &mut Record) -> Result<(), Failure> {
        for (path, mode, payload, found) in &self.files {
            if !record.addon_files.contains_key(path) {
                call.apply(record.taking(path, found.as_ref())).await?;
                call.apply(record.saving()?).await?;
            }
            upload(call, payload, folder_of(path), path, *mode).await?;
        }
        for addon in layout.wanted.addons.iter().filter(|addon| self.joining.contains(&addon.name)) {
            run_lines(call, call.host_name(), &format!("the on_join of {}", addon.name), &addon.on_join).await?;
            record.addons.insert(addon.name.clone(), addon.on_remove.clone());
            call.apply(record.saving()?).await?;
        }
        Ok(())
    }
}

/// A changed `on_remove` is no reason to restart, but must be on the node by the time that it is needed.
pub async fn update_on_remove(call: &Call<'_>, layout: &Layout, record: &mut Record) -> Result<(), Failure> {
    for addon in &layout.wanted.addons {
        if let Some(kept) = record.addons.get_mut(&addon.name).filter(|kept| **kept != addon.on_remove) {
            kept.clone_from(&addon.on_remove);
            call.apply(record.saving()?).await?;
        }
    }
    Ok(())
}
