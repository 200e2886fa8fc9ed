use std::collections::HashSet;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use futures_util::future::join;

use super::disk::{command_on, state_of, whole_tree};
use super::together::{IN_FLIGHT, together};
use super::{Disk, PERMISSIONS, Permissions, labels, links};
use crate::host::{Content, Entry, FileKind, Stat, Write};
use crate::map;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::Value;

const TIME_FORMAT: &str = "%Y%m%d%H%M.%S";

const PARAMETERS: &[Parameter] = &[
    Parameter::new("path", Type::Text, "What to manage.").aliases(&["dest", "name"]).required(),
    Parameter::new("state", Type::Text, "What it should be. By default, what it is.").choices(&[
        "absent",
        "directory",
        "file",
        "hard",
        "link",
        "touch",
    ]),
    Parameter::new("src", Type::Text, "What a link leads to."),
    Parameter::new("recurse", Type::Bool, "Give everything inside a folder the permissions too.").default("false"),
    Parameter::new("force", Type::Bool, "Link to what is missing, or in the place of a file.").default("false"),
    Parameter::new("follow", Type::Bool, "Give the permissions to what a link leads to.").default("true"),
    Parameter::new("access_time", Type::Text, "A time, `now` or `preserve`. By default `now` for `touch` only."),
    Parameter::new("access_time_format", Type::Text, "How `access_time` is written.").default(TIME_FORMAT),
    Parameter::new("modification_time", Type::Text, "As `access_time`."),
    Parameter::new("modification_time_format", Type::Text, "How `modification_time` is written.").default(TIME_FORMAT),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.file",
    "Creates or removes folders, links and empty files, and sets permissions.",
    &[PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let disk = &Disk::of(call).await?;
    let (path, src) = (disk.path("path").await?, disk.optional_path("src").await?);
    let old = join(disk.inspect(&path, false, None), links::read_ahead(disk, &path, src.as_deref())).await.0?;
    let recurse = call.args.flag("recurse");
    let state = call.args.text("state").unwrap_or(match state_of(old.as_ref()) {
        "absent" if recurse => "directory",
        "absent" => "file",
        current => current,
    });
    let result = match state {
        _ if recurse && state != "directory" => {
            Err(Failure::invalid("recurse option requires state to be 'directory'"))
        }
        "link" | "hard" => link(disk, path.clone(), old, src, state == "hard").await,
        _ if src.is_some() => Err(Failure::invalid("src option requires state to be 'link' or 'hard'")),
        "absent" => remove(disk, &path, old).await,
        _ => settle(disk, &path, old, state).await,
    };
    result.map_err(|failure| failure.with("path", path))
}

async fn wanted(disk: &Disk<'_>, default_time: &str) -> Result<Permissions, Failure> {
    let mut permissions = disk.permissions().await?;
    permissions.accessed = disk.wanted_time("access_time", default_time).await?;
    permissions.modified = disk.wanted_time("modification_time", default_time).await?;
    Ok(permissions)
}

async fn settle(disk: &Disk<'_>, given: &Path, old: Option<Stat>, state: &str) -> Result<Report, Failure> {
    let is_followed = disk.call.args.flag("follow") && state_of(old.as_ref()) == "link";
    let (path, old) = if is_followed { disk.follow(given, None).await? } else { (given.into(), old) };
    let mut permissions = wanted(disk, if state == "touch" { "now" } else { "preserve" }).await?;
    match (state, state_of(old.as_ref()), &old) {
        ("directory", _, None) => disk.create_directory(&path, &permissions).await?,
        ("touch", _, None) => {
            let (content, attributes) = (Content::Bytes(Vec::new()), permissions.for_new(FileKind::File));
            disk.change_state(vec![Write::File { path: path.clone(), content, attributes }], &path, "absent", "touch")
                .await?;
            labels::enforce(disk, &path).await?;
        }
        ("touch", _, Some(old)) | ("directory", "directory", Some(old)) | ("file", "file" | "hard", Some(old)) => {
            if disk.call.args.flag("recurse") {
                enforce_below(disk, &path, &permissions).await?;
            }
            if state == "touch" && is_touch_by_another(disk, old).await? {
                disk.call.run_checked(command_on(&["touch", "-c"], &path)).await?;
                (permissions.accessed, permissions.modified) = (None, None);
            }
            disk.enforce(&path, old, &permissions).await?;
        }
        ("directory", current, _) => {
            return Err(Failure::new(format!("{} already exists as a {current}", path.display())));
        }
        (_, current, _) => {
            return Err(
                Failure::new(format!("file ({}) is {current}, cannot continue", path.display())).with("state", current)
            );
        }
    }
    if state == "touch" {
        return Ok(disk.report(given, None).await?.with("dest", given));
    }
    Ok(disk.report(&path, old).await?.with("path", path))
}

/// Only a file's owner may choose its times, but whoever may write to it can set both to the present.
async fn is_touch_by_another(disk: &Disk<'_>, stat: &Stat) -> Result<bool, Failure> {
    let is_now = |name| disk.call.args.text(name).is_none_or(|time| time == "now");
    Ok(is_now("access_time") && is_now("modification_time") && ![0, stat.uid].contains(&disk.identity().await?.uid))
}

async fn enforce_below(disk: &Disk<'_>, top: &Path, permissions: &Permissions) -> Result<(), Failure> {
    let mut folders = vec![top.to_owned()];
    let mut followed = HashSet::new();
    while let Some(folder) = folders.pop() {
        let entries = whole_tree(&disk.host, &folder, false, None).await?;
        let mut found: Vec<_> = entries.into_iter().map(|entry| (folder.join(entry.path), entry.stat)).collect();
        let is_followed = |stat: &Stat| stat.kind == FileKind::Link && disk.call.args.flag("follow");
        let jobs = found.iter().filter(|(_, stat)| is_followed(stat)).map(|(path, _)| disk.far_end(path).boxed());
        let ends = together(jobs.collect(), IN_FLIGHT).await?.into_iter().flatten();
        for (path, stat) in ends.filter(|(_, stat)| followed.insert((stat.device, stat.inode))) {
            folders.extend((stat.kind == FileKind::Directory).then(|| path.clone()));
            found.push((path, stat));
        }
        disk.write_many(found.iter().map(|(path, stat)| disk.enforce(path, stat, permissions).boxed()).collect())
            .await?;
    }
    Ok(())
}

async fn link(
    disk: &Disk<'_>,
    mut path: PathBuf,
    mut old: Option<Stat>,
    src: Option<PathBuf>,
    hard: bool,
) -> Result<Report, Failure> {
    let permissions = wanted(disk, "preserve").await?;
    let src = src.or_else(|| old.as_ref()?.link_target.clone().filter(|_| !hard));
    match &src {
        Some(src) if hard => {
            if disk.is_directory(&path).await? {
                path.extend(src.file_name());
                old = disk.inspect(&path, false, None).await?;
            }
            links::hard(disk, &path, old.as_ref(), src).await?;
        }
        Some(src) if disk.call.args.get("src").is_some() => links::symbolic(disk, &path, old.as_ref(), src).await?,
        None if state_of(old.as_ref()) != "hard" || !hard => {
            return Err(Failure::new("src is required for creating new links"));
        }
        _ => {}
    }
    let link = if disk.call.has_changed() { disk.inspect(&path, false, None).await? } else { old };
    let subject = match &link {
        Some(link) if link.kind == FileKind::Link && disk.call.args.flag("follow") => disk.far_end(&path).await?,
        own => own.clone().map(|stat| (path.clone(), stat)),
    };
    if let Some((subject, stat)) = subject {
        disk.enforce(&subject, &stat, &permissions).await?;
    }
    let src = src.filter(|_| disk.call.args.get("src").is_some() || disk.call.args.flag("follow"));
    Ok(disk.report(&path, link).await?.with("dest", path).with("src", src))
}

async fn remove(disk: &Disk<'_>, path: &Path, old: Option<Stat>) -> Result<Report, Failure> {
    // This is what `{{ folder }}/` comes to when the variable is empty.
    if crate::files::normalize(path) == Path::new("/") {
        return Err(Failure::invalid("refusing to remove /"));
    }
    if let Some(old) = &old {
        let mut before = map! { "state" => state_of(Some(old)) };
        if old.kind == FileKind::Directory && disk.call.diff_mode() {
            let entries = disk.host.walk(path, None, false, None).await?;
            let (folders, files) = entries.iter().partition(|entry| entry.stat.kind == FileKind::Directory);
            let paths = |entries: Vec<&Entry>| entries.iter().map(|entry| path.join(&entry.path)).collect::<Value>();
            before.insert("path_content", map! { "directories" => paths(folders), "files" => paths(files) });
        }
        disk.change_properties(vec![Write::Remove { path: path.into() }], path, [before, map! { "state" => "absent" }])
            .await?;
    }
    let left = old.filter(|_| disk.call.check_mode());
    let state = state_of(left.as_ref());
    Ok(disk.describe(left).await?.with("path", path).with("state", state))
}
