//! What an archive holds, whatever its format, and where in `dest` that would land.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use futures_util::FutureExt;

use crate::host::{FileKind, Stat};
use crate::modules::Failure;
use crate::modules::files::together::{IN_FLIGHT, together};
use crate::modules::files::{Disk, Permissions};

#[derive(Debug, PartialEq)]
pub struct Member {
    /// As results show it.
    pub name: String,
    /// Below `dest`; empty for `dest` itself.
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    Folder,
    /// A zip file's listing does not have the target.
    Link(Option<PathBuf>),
    HardLink(PathBuf),
    Other,
}

/// Both programs unpack an absolute name below `dest`.
pub fn below_dest(name: &[u8]) -> PathBuf {
    let parts = Path::new(OsStr::from_bytes(name)).components();
    parts.filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir)).collect()
}

/// Fails if a member would land outside `root`. Returns the folders of the archive that are links there.
pub async fn keep_inside(disk: &Disk<'_>, root: &Path, members: &[Member]) -> Result<Vec<PathBuf>, Failure> {
    let folders = folders_passed(members)?;
    let found = disk.host.inspect_all(folders.iter().map(|folder| root.join(folder)).collect(), false, None).await?;
    let is_link = |found: &Option<Stat>| found.as_ref().is_some_and(|found| found.kind == FileKind::Link);
    let links: Vec<PathBuf> =
        folders.into_iter().zip(found).filter_map(|(folder, found)| is_link(&found).then_some(folder)).collect();
    let check = async |path: PathBuf| match disk.host.resolve(&path).await? {
        target if target.starts_with(root) => Ok(()),
        target => {
            let (path, target) = (path.display(), target.display());
            Err(Failure::new(format!("refusing to unpack through {path}, a link to {target} outside dest")))
        }
    };
    together(links.iter().map(|link| check(root.join(link)).boxed()).collect(), IN_FLIGHT).await?;
    Ok(links)
}

/// Every folder that unpacking enters. Fails if the archive itself leads out, by `..` or through a link of its own.
fn folders_passed(members: &[Member]) -> Result<BTreeSet<PathBuf>, Failure> {
    let mut folders = BTreeSet::new();
    for Member { path, kind, .. } in members {
        let original = if let Kind::HardLink(original) = kind { Some(original) } else { None };
        for path in original.into_iter().chain([path]) {
            if !only_descends(path) {
                return Err(Failure::new(format!("refusing to unpack {}, which leads out of dest", path.display())));
            }
            add_with_parents(&mut folders, if *kind == Kind::Folder { Some(path) } else { path.parent() });
        }
    }
    let links = || members.iter().filter(|member| matches!(member.kind, Kind::Link(_)));
    let link_paths: HashSet<&Path> = links().map(|link| &*link.path).collect();
    let mut behind_links = BTreeSet::new();
    for link in links().filter(|link| folders.contains(&link.path)) {
        let refusal = || Failure::new(format!("refusing to unpack through {}, a link in the archive", link.name));
        let Kind::Link(Some(target)) = &link.kind else { return Err(refusal()) };
        let place = link.path.with_file_name(target);
        for rest in folders.range(link.path.clone()..).map_while(|folder| folder.strip_prefix(&link.path).ok()) {
            let real: PathBuf = place.join(rest).components().filter(|part| *part != Component::CurDir).collect();
            if !only_descends(&real) || real.ancestors().any(|above| link_paths.contains(above)) {
                return Err(refusal());
            }
            add_with_parents(&mut behind_links, Some(&real));
        }
    }
    folders.append(&mut behind_links);
    Ok(folders)
}

fn only_descends(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

fn add_with_parents(folders: &mut BTreeSet<PathBuf>, folder: Option<&Path>) {
    for folder in folder.into_iter().flat_map(Path::ancestors) {
        if folder.as_os_str().is_empty() || !folders.insert(folder.into()) {
            break;
        }
    }
}

/// Gives the members the task's permissions. Folders that the archive only implies are left alone, except at the top.
pub async fn enforce(disk: &Disk<'_>, root: &Path, members: &[Member], wanted: &Permissions) -> Result<(), Failure> {
    let tops = members.iter().filter_map(|member| member.path.iter().next().map(Path::new));
    let paths: BTreeSet<&Path> = members.iter().map(|member| &*member.path).chain(tops).collect();
    let paths: Vec<PathBuf> = paths.into_iter().map(|path| root.join(path)).collect();
    let found = disk.host.inspect_all(paths.clone(), false, None).await?;
    let jobs =
        paths.iter().zip(&found).filter_map(|(path, found)| Some(disk.enforce(path, found.as_ref()?, wanted).boxed()));
    disk.write_many(jobs.collect()).await?;
    match found.iter().position(Option::is_none).map(|missing| paths[missing].display()) {
        Some(path) => Err(Failure::new(format!(
            "cannot set the permissions of {path}: it was unpacked under another name, or not at all"
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Members are written as `folder/`, `link->target`, `hard=>original` or `file`.
    fn passed(members: &str) -> Option<String> {
        let member = |text: &str| {
            let (name, kind) = match (text.split_once("->"), text.split_once("=>")) {
                (Some((name, target)), _) => (name, Kind::Link(Some(target.into()))),
                (_, Some((name, original))) => (name, Kind::HardLink(original.into())),
                _ => (text, if text.ends_with('/') { Kind::Folder } else { Kind::Other }),
            };
            Member { name: name.into(), path: below_dest(name.as_bytes()), kind }
        };
        let folders = folders_passed(&members.split(' ').map(member).collect::<Vec<_>>()).ok()?;
        Some(folders.iter().map(|folder| folder.to_str().unwrap()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn every_folder_on_the_way_is_found_and_no_way_leads_out() {
        for (members, expected) in [
            ("./ ./a/b/file /c/ top", Some("a a/b c")),
            ("out->/etc up->../..", Some("")),
            ("twin=>door/file", Some("door")),
            ("usr/lib64->lib usr/lib64/x/file", Some("usr usr/lib usr/lib/x usr/lib64 usr/lib64/x")),
            ("a/../../file", None),
            ("twin=>../file", None),
            ("out->/etc out/file", None),
            ("out/file out->..", None),
            ("out->/etc twin=>out/file", None),
            ("near->far far->/etc near/file", None),
            ("near->./far far->/etc near/file", None),
            ("near->far near/deep->/etc near/deep/file", None),
        ] {
            assert_eq!(passed(members).as_deref(), expected, "{members}");
        }
    }
}
