//! The `mode`, `owner` and `group` that a task wants for its files.

use std::path::Path;

use super::mode::{Mode, octal};
use super::times::seconds;
use super::{Disk, labels};
use crate::host::{Attributes, Edit, FileKind, FileTime, Identity, Stat, Write};
use crate::modules::system::accounts::Database;
use crate::modules::{Change, Failure, Parameter, Type};
use crate::value::{Map, Value};

pub const PERMISSIONS: &[Parameter] = &[
    Parameter::new("mode", Type::Any, "Permissions, in octal (`'0644'`) or as `chmod` writes them (`u=rw,go=r`)."),
    Parameter::new("owner", Type::Text, "The owning user, by name or id."),
    Parameter::new("group", Type::Text, "The owning group, by name or id."),
    Parameter::new("attributes", Type::Text, "Flags as `chattr` takes them.").aliases(&["attr"]),
    Parameter::new("seuser", Type::Text, "The user of the SELinux label, where SELinux is on."),
    Parameter::new("serole", Type::Text, "The role of the SELinux label."),
    Parameter::new("setype", Type::Text, "The type of the SELinux label."),
    Parameter::new("selevel", Type::Text, "The level of the SELinux label."),
    Parameter::new("unsafe_writes", Type::Bool, "Write in place where a file cannot be replaced, as on a bind mount.")
        .default("false"),
];

#[derive(Debug, Clone, Default)]
pub struct Permissions {
    pub(super) mode: Option<Mode>,
    pub(super) accessed: Option<FileTime>,
    pub(super) modified: Option<FileTime>,
    uid: Option<u32>,
    gid: Option<u32>,
    umask: u32,
    /// In check mode, an owner or group that an earlier task may be about to create.
    awaits_account: bool,
}

impl Permissions {
    pub fn with_mode(&self, mode: u32) -> Self {
        Self { mode: Some(Mode::Exact(mode)), ..self.clone() }
    }

    /// With the mode of `source`, less the bits that a file loses when `copier` gives it away.
    pub fn for_copy_of(&self, source: &Stat, copier: &Identity) -> Self {
        let is_given_away =
            self.uid.is_some_and(|uid| uid != copier.uid) || self.gid.is_some_and(|gid| gid != copier.gid);
        let lost = if source.mode & 0o010 == 0 { 0o4000 } else { 0o6000 };
        self.with_mode(if is_given_away && source.kind == FileKind::File { source.mode & !lost } else { source.mode })
    }

    pub fn with_times_of(self, stat: &Stat) -> Self {
        Self { accessed: Some(stat.accessed), modified: Some(stat.modified), ..self }
    }

    /// Takes from `stat` what the task leaves open.
    pub fn or_those_of(&self, stat: &Stat) -> Self {
        let mode = self.attributes(stat.mode, stat.kind).mode.unwrap_or(stat.mode);
        Self { uid: self.uid.or(Some(stat.uid)), gid: self.gid.or(Some(stat.gid)), ..self.with_mode(mode) }
    }

    /// The attributes to create something with.
    pub fn for_new(&self, kind: FileKind) -> Attributes {
        let usual = if kind == FileKind::Directory { 0o777 } else { 0o666 };
        self.attributes(usual & !self.umask, kind)
    }

    /// The attributes to write a file with, in the place of `old`.
    pub fn for_file(&self, old: Option<&Stat>) -> Attributes {
        match old.filter(|old| old.kind != FileKind::Link) {
            Some(old) => self.attributes(old.mode, old.kind),
            None => self.for_new(FileKind::File),
        }
    }

    fn attributes(&self, current: u32, kind: FileKind) -> Attributes {
        // A link has no mode of its own.
        let mode = self.mode.as_ref().filter(|_| kind != FileKind::Link);
        Attributes {
            mode: mode.map(|mode| mode.apply(current, kind == FileKind::Directory, self.umask)),
            uid: self.uid,
            gid: self.gid,
            accessed: self.accessed,
            modified: self.modified,
        }
    }

    /// What differs, as it is and as it should be.
    fn differences(&self, stat: &Stat) -> [Map; 2] {
        let wanted = self.attributes(stat.mode, stat.kind);
        let properties: [(&str, Value, Option<Value>); 5] = [
            ("mode", octal(stat.mode).into(), wanted.mode.map(|mode| octal(mode).into())),
            ("owner", stat.uid.into(), wanted.uid.map(Value::from)),
            ("group", stat.gid.into(), wanted.gid.map(Value::from)),
            ("atime", seconds(stat.accessed).into(), wanted.accessed.map(|time| seconds(time).into())),
            ("mtime", seconds(stat.modified).into(), wanted.modified.map(|time| seconds(time).into())),
        ];
        let mut sides = [Map::new(), Map::new()];
        for (name, before, after) in properties {
            if let Some(after) = after.filter(|after| *after != before) {
                sides[0].insert(name, before);
                sides[1].insert(name, after);
            }
        }
        sides
    }
}

impl Disk<'_> {
    /// What the task's [`PERMISSIONS`] ask for.
    pub async fn permissions(&self) -> Result<Permissions, Failure> {
        self.permissions_with(self.call.args.get("mode")).await
    }

    pub(super) async fn permissions_with(&self, mode: Option<&Value>) -> Result<Permissions, Failure> {
        let mode = mode.filter(|mode| mode.as_str() != Some(""));
        let mut permissions = Permissions { mode: mode.map(Mode::parse).transpose()?, ..Permissions::default() };
        if matches!(permissions.mode, Some(Mode::Symbolic(_))) {
            permissions.umask = self.identity().await?.umask;
        }
        for (parameter, database, id, problem) in [
            ("owner", Database::Users, &mut permissions.uid, "chown failed: failed to look up user"),
            ("group", Database::Groups, &mut permissions.gid, "chgrp failed: failed to look up group"),
        ] {
            let Some(name) = self.call.args.text(parameter) else { continue };
            *id = self.accounts.id(database, name).await?;
            if id.is_none() {
                if !self.call.check_mode() {
                    return Err(Failure::new(format!("{problem} {name}")));
                }
                self.call.warn(format!("the {parameter} {name} does not exist yet; a real run must create it first"));
                permissions.awaits_account = true;
            }
        }
        Ok(permissions)
    }

    /// Gives what is at `path` the permissions that it lacks. Links are not followed.
    pub async fn enforce(&self, path: &Path, stat: &Stat, permissions: &Permissions) -> Result<(), Failure> {
        self.enforce_without_labels(path, stat, permissions).await?;
        labels::enforce(self, path).await
    }

    pub(super) async fn enforce_without_labels(
        &self,
        path: &Path,
        stat: &Stat,
        permissions: &Permissions,
    ) -> Result<(), Failure> {
        let sides = permissions.differences(stat);
        if !sides[0].is_empty() || permissions.awaits_account {
            // The mode goes along even if it is right, because a change of owner clears the setuid bit.
            let attributes = permissions.attributes(stat.mode, stat.kind);
            let (edit, mut writes) = (Edit { path: path.into(), content: None, attributes }, Vec::new());
            if self.batch.takes(0) {
                self.batch.add(self.call, edit, 0).await?;
            } else {
                writes.push(edit.into());
            }
            self.change_properties(writes, path, sides).await?;
        }
        Ok(())
    }

    /// Adds to the diff of a file that was replaced. Returns whether its permissions changed too.
    pub(super) async fn show_permissions(
        &self,
        path: &Path,
        old: &Stat,
        permissions: &Permissions,
    ) -> Result<bool, Failure> {
        let sides = permissions.differences(old);
        let differ = !sides[0].is_empty();
        if differ {
            self.call.apply(Change { writes: Vec::new(), diff: self.diff_of(path, sides) }).await?;
        }
        Ok(differ)
    }

    /// Whether they differ from what a new file gets by itself.
    pub(super) async fn are_unusual(&self, permissions: &Permissions) -> Result<bool, Failure> {
        let Attributes { mode, uid, gid, .. } = permissions.for_new(FileKind::File);
        if mode.or(uid).or(gid).is_none() {
            return Ok(false);
        }
        let own = self.identity().await?;
        let pairs = [(mode, 0o666 & !own.umask), (uid, own.uid), (gid, own.gid)];
        Ok(pairs.into_iter().any(|(wanted, usual)| wanted.is_some_and(|wanted| wanted != usual)))
    }

    /// Creates a folder and its missing parents.
    pub async fn create_directory(&self, path: &Path, permissions: &Permissions) -> Result<(), Failure> {
        let write = Write::Directory { path: path.into(), attributes: permissions.for_new(FileKind::Directory) };
        self.change_state(vec![write], path, "absent", "directory").await?;
        labels::enforce(self, path).await
    }

    pub(super) async fn change_state(
        &self,
        writes: Vec<Write>,
        path: &Path,
        from: &str,
        to: &str,
    ) -> Result<(), Failure> {
        self.change_properties(writes, path, [from, to].map(|state| crate::map! { "state" => state })).await
    }
}
