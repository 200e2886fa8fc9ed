//! `copy` of a whole folder from one place of the host to another.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use futures_util::future::try_join;

use super::copy::{file_permissions, folder_permissions, missing_folder};
use super::disk::whole_tree;
use super::paths::{ends_with_slash, folder_of};
use super::together::{IN_FLIGHT, together};
use super::tree::{ensure_folder, folders_by_depth, root_of};
use super::{Body, Disk, Permissions, links, new_tree};
use crate::host::{Algorithm, Entry, FileKind, Stat, Write};
use crate::modules::{Failure, Report};
use crate::value::Value;

/// An entry of the source, and what is in its place.
struct Pair<'a> {
    from: PathBuf,
    stat: &'a Stat,
    to: PathBuf,
    old: Option<Stat>,
    may_stay: bool,
}

/// What is copied keeps its mode; the task's goes to the top folder. As in Ansible, a folder that is new also keeps
/// its times, and those of all that it holds.
pub async fn folder(disk: &Disk<'_>, src: &Path, src_stat: &Stat) -> Result<Report, Failure> {
    let (args, dest) = (&disk.call.args, disk.path("dest").await?);
    let root = &root_of(src, ends_with_slash(src), &dest);
    let is_new = disk.host.inspect(root, false, None).await?.is_none();
    let entries = whole_tree(&disk.host, src, args.flag("local_follow"), None).await?;
    let owners = &disk.permissions_with(None).await?;
    let subject = prepare_dest(disk, src, &dest, root, owners).await?;
    if !is_new && !args.flag("force") {
        return Ok(disk.report(&subject, None).await?.with("dest", subject).with("msg", "file already exists"));
    }
    let (to, old) = disk.follow(root, None).await?;
    let may_stay = old.as_ref().is_some_and(|old| old.kind == FileKind::Directory);
    copy_entry(disk, &Pair { from: src.into(), stat: src_stat, to, old, may_stay }, owners.clone()).await?;
    if !is_new && args.get("owner").or(args.get("group")).is_some() {
        own_the_rest(disk, root, &entries, owners).await?;
    }
    if is_new && new_tree::suits(disk, src, root, &entries).await? {
        new_tree::fill(disk, src, root, &entries, owners).await?;
    } else {
        merge(disk, src, root, &entries, owners, is_new).await?;
    }
    if is_new {
        give_times(disk, root, src_stat).await?;
    }
    let permissions = match args.get("directory_mode") {
        Some(_) => folder_permissions(disk).await?,
        None => file_permissions(disk, Some(src_stat.mode)).await?,
    };
    ensure_folder(disk, &subject, &permissions, true).await?;
    Ok(disk
        .report(&subject, None)
        .await?
        .with("dest", subject)
        .with("checksum", Value::Null)
        .with("md5sum", Value::Null))
}

/// Makes `dest` if it is missing, and returns the folder that the task's mode and its result are about.
async fn prepare_dest(
    disk: &Disk<'_>,
    src: &Path,
    dest: &Path,
    root: &Path,
    owners: &Permissions,
) -> Result<PathBuf, Failure> {
    if !disk.is_directory(dest).await? {
        if !ends_with_slash(dest) {
            if !disk.is_directory(folder_of(dest)).await? {
                return Err(missing_folder(dest));
            }
            return ensure_folder(disk, dest, owners, false).await.map(|()| dest.into());
        }
        ensure_folder(disk, dest, &folder_permissions(disk).await?, false).await?;
    }
    Ok(if ends_with_slash(src) { dest.join("") } else { root.into() })
}

/// As in Ansible, `owner` and `group` also go to what the folder holds besides the `copied` entries.
async fn own_the_rest(disk: &Disk<'_>, root: &Path, copied: &[Entry], owners: &Permissions) -> Result<(), Failure> {
    let copied: HashSet<&Path> = copied.iter().map(|entry| &*entry.path).collect();
    let found = disk.host.walk(root, None, false, None).await?;
    let own = async |entry: &Entry| disk.enforce_without_labels(&root.join(&entry.path), &entry.stat, owners).await;
    let jobs = found.iter().filter(|entry| !copied.contains(&*entry.path)).map(|entry| own(entry).boxed());
    disk.write_many(jobs.collect()).await.map(drop)
}

async fn merge(
    disk: &Disk<'_>,
    src: &Path,
    root: &Path,
    entries: &[Entry],
    owners: &Permissions,
    is_new: bool,
) -> Result<(), Failure> {
    let pairs = &compare(disk, src, root, entries).await?;
    let is_new_folder = |pair: &&Pair<'_>| pair.stat.kind == FileKind::Directory && pair.old.is_none();
    let new_folders: HashSet<&Path> =
        pairs.iter().filter(is_new_folder).map(|pair| &*pair.to).chain(is_new.then_some(root)).collect();
    let keeps_times = |pair: &Pair<'_>| pair.to.ancestors().take(2).any(|path| new_folders.contains(path));
    let copy = |index: usize| {
        let (pair, owners) = (&pairs[index], owners.clone());
        copy_entry(disk, pair, if keeps_times(pair) { owners.with_times_of(pair.stat) } else { owners }).boxed()
    };
    for level in folders_by_depth(entries) {
        together(level.into_iter().map(copy).collect(), IN_FLIGHT).await?;
    }
    let rest = (0..pairs.len()).filter(|index| pairs[*index].stat.kind != FileKind::Directory);
    disk.write_many(rest.map(copy).collect()).await?;
    // Only a file can be given its times as it is made.
    let undated = pairs.iter().filter(|pair| pair.stat.kind != FileKind::File && keeps_times(pair));
    together(undated.map(|pair| give_times(disk, &pair.to, pair.stat).boxed()).collect(), IN_FLIGHT).await.map(drop)
}

async fn compare<'a>(disk: &Disk<'_>, src: &Path, root: &Path, entries: &'a [Entry]) -> Result<Vec<Pair<'a>>, Failure> {
    let places: Vec<PathBuf> = entries.iter().map(|entry| root.join(&entry.path)).collect();
    let found = disk.host.inspect_all(places.clone(), false, None).await?;
    let pair = async |Entry { path, stat }: &'a Entry, to: PathBuf, old: Option<Stat>| {
        let is_followed = stat.kind != FileKind::Link && old.as_ref().is_some_and(|old| old.kind == FileKind::Link);
        let (to, old) = if is_followed { disk.follow(&to, None).await? } else { (to, old) };
        let may_stay = old.as_ref().is_some_and(|old| old.kind == stat.kind);
        Ok(Pair { from: src.join(path), stat, to, old, may_stay })
    };
    let jobs = entries.iter().zip(places).zip(found).map(|((entry, to), old)| pair(entry, to, old).boxed());
    let mut pairs = together(jobs.collect(), IN_FLIGHT).await?;
    let mut doubtful = Vec::new();
    for pair in pairs.iter_mut().filter(|pair| pair.may_stay && pair.stat.kind == FileKind::File) {
        match pair.old.as_ref().and_then(|old| is_same_at_a_glance(pair.stat, old)) {
            Some(is_same) => pair.may_stay = is_same,
            None => doubtful.push(pair),
        }
    }
    let read = |paths| disk.host.inspect_all(paths, true, Some(Algorithm::Sha1));
    let (sources, copies) = doubtful.iter().map(|pair| (pair.from.clone(), pair.to.clone())).unzip();
    let (sources, copies) = try_join(read(sources), read(copies)).await?;
    for (pair, (source, copy)) in doubtful.into_iter().zip(sources.into_iter().zip(copies)) {
        let [source, copy] = [source, copy].map(|stat| stat?.checksum);
        pair.may_stay = source.is_some() && source == copy;
    }
    Ok(pairs)
}

/// A copy was given its source's time. Files also share one by chance: a whole second from an archive or a build tool,
/// or the tick of the clock in which both were written.
fn is_same_at_a_glance(source: &Stat, copy: &Stat) -> Option<bool> {
    if source.size != copy.size {
        return Some(false);
    }
    let was_given = copy.modified.nanoseconds != 0 && copy.modified != copy.status_changed;
    (was_given && source.modified == copy.modified).then_some(true)
}

async fn copy_entry(disk: &Disk<'_>, pair: &Pair<'_>, owners: Permissions) -> Result<(), Failure> {
    let Pair { from, stat, to, old, may_stay } = pair;
    match (&stat.link_target, old) {
        (Some(target), _) => links::mirror(disk, to, target).await,
        (_, Some(old)) if *may_stay => disk.enforce(to, old, &owners).await,
        // Its owner must be able to fill it.
        _ if stat.kind == FileKind::Directory => disk.create_directory(to, &owners.with_mode(stat.mode | 0o700)).await,
        _ => {
            let permissions = owners.for_copy_of(stat, disk.identity().await?);
            disk.replace(to, old.as_ref(), &Body::from_host(from, stat)?, &permissions).await.map(drop)
        }
    }
}

async fn give_times(disk: &Disk<'_>, path: &Path, source: &Stat) -> Result<(), Failure> {
    let attributes = Permissions::default().with_times_of(source).for_new(source.kind);
    disk.call.prepare(Write::Attributes { path: path.into(), follow: false, attributes }).await.map(drop)
}

#[cfg(test)]
mod tests {
    use quorate_agent::{Cancel, Machine};

    use super::*;
    use crate::host::{FileTime, Read, Reply, Request};

    #[test]
    fn only_a_time_that_was_given_spares_the_reading() {
        let look = Request::Read(Read::Stat { path: "/".into(), follow: false, checksum: None });
        let Ok(Reply::Stat(Some(any))) = Machine::new("/".into()).serve(look, &Cancel::default()) else { panic!() };
        let at = |nanoseconds| FileTime { seconds: 1, nanoseconds };
        for (modified, changed, expected) in [(5, 9, Some(true)), (5, 5, None), (0, 9, None)] {
            let stat = Stat { modified: at(modified), status_changed: at(changed), ..any.clone() };
            assert_eq!(is_same_at_a_glance(&stat, &stat), expected);
        }
    }
}
