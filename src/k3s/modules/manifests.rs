use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use serde_yaml::Value as Yaml;

use super::{ASSIGNMENT, typed};
use crate::host::{Attributes, FileKind, Observer, Process, Write};
use crate::k3s::cluster::{Cluster, ask};
use crate::k3s::decide::Assignment;
use crate::k3s::manifest;
use crate::k3s::node::Installation;
use crate::k3s::unit_file::HEADER;
use crate::k3s::wanted::addons::{self, Addon, Source};
use crate::k3s::wanted::{Variables, invalid};
use crate::modules::files::find_file;
use crate::modules::{Call, Change, Diff, Failure, Module, Report};

pub static PLACE: Module = Module::new(
    "quorate.k3s.manifests",
    "Puts the manifests of `k3s_addons` where a server applies them, and sets those of former add-ons aside. \
     Returns `retired`.",
    &[ASSIGNMENT],
    |call| Box::pin(place(call)),
);

pub static PRUNE: Module = Module::new(
    "quorate.k3s.prune",
    "Deletes the objects of the manifests that were set aside, but for those that another manifest declares.",
    &[],
    |call| Box::pin(prune(call)),
);

const FOLDER: &str = "server/manifests";
const PREFIX: &str = "quorate-";
/// k3s applies no file with this ending, and deletes nothing when a file goes.
const RETIRED: &str = "retired";
const PATIENCE: Duration = Duration::from_secs(120);

/// The one file that holds all of an add-on's objects, if it has any.
fn text_of(call: &Call<'_>, addon: &Addon) -> Result<Option<String>, Failure> {
    let read = |(index, source): (usize, &Source)| {
        let (label, text) = match source {
            Source::Text(text) => ((index + 1).to_string(), text.clone()),
            Source::File(name) => {
                let bytes = call.templar().keyring().read(&find_file(call, "files", name)?)?;
                let text = String::from_utf8(bytes).map_err(|_| Failure::invalid(format!("{name} is not UTF-8")))?;
                (name.clone(), text.trim_start_matches('\u{feff}').into())
            }
        };
        let refuse = |problem| invalid("k3s_addons", format!("({}): the manifest {label} {problem}", addon.name));
        manifest::objects(&text).map(|_| text).map_err(refuse)
    };
    let texts = addon.manifests.iter().enumerate().map(read).collect::<Result<Vec<_>, Failure>>()?;
    Ok((!texts.is_empty()).then(|| manifest::join(&texts)))
}

/// By add-on, the objects with data that the cluster would lose by this server's manifests.
pub async fn losses(
    call: &Call<'_>,
    node: &Installation,
    addons: &[Addon],
) -> Result<Vec<(String, Vec<String>)>, Failure> {
    let mut wanted = HashMap::new();
    for addon in addons {
        if let Some(text) = text_of(call, addon)? {
            wanted.insert(addon.name.as_str(), manifest::objects(&text).unwrap_or_default());
        }
    }
    let all: Vec<Yaml> = wanted.values().flatten().cloned().collect();
    let mut present = placed(&node.host, &node.data_dir).await?;
    // k3s compares a file that is new to this server with what any server last applied under that name.
    let names = addons.iter().map(|addon| addon.name.as_str()).filter(|name| wanted.contains_key(name));
    let new: Vec<_> = names.filter(|name| !present.iter().any(|(path, _)| is_in_use_for(path, name))).collect();
    if !new.is_empty() {
        let elsewhere = placed_elsewhere(call).await?.into_iter();
        present.extend(elsewhere.filter(|(path, _)| new.iter().any(|name| is_in_use_for(path, name))));
    }
    let mut losses = Vec::new();
    for (path, text) in present {
        let (name, before) = (addon_of(&path), objects_of(&path, &text)?);
        let doomed = match wanted.get(name) {
            Some(after) if !is_retired(&path) => manifest::dropped(&before, after),
            _ => manifest::to_delete(&before, &all),
        };
        losses.push((name.to_owned(), doomed.into_iter().filter_map(manifest::holder_of_data).collect::<Vec<_>>()));
    }
    losses.retain(|(_, objects)| !objects.is_empty());
    losses.sort();
    losses.dedup();
    Ok(losses)
}

/// Those of the other servers that answer.
async fn placed_elsewhere(call: &Call<'_>) -> Result<Vec<(PathBuf, String)>, Failure> {
    let servers = Cluster::of(call)?.servers;
    let others = servers.iter().filter(|host| ***host != *call.host_name());
    let questions: Vec<_> =
        others.map(|host| ask(call, host, |node| async move { placed(&node.host, &node.data_dir).await })).collect();
    Ok(join_all(questions).await.into_iter().flatten().flatten().collect())
}

fn addon_of(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(PREFIX)).unwrap_or_default()
}

fn is_in_use_for(path: &Path, addon: &str) -> bool {
    addon_of(path) == addon && !is_retired(path)
}

async fn place(call: &Call<'_>) -> Result<Report, Failure> {
    let (assignment, host): (Assignment, _) = (typed(call, "assignment")?, call.host().await?);
    let folder = assignment.data_dir.join(FOLDER);
    let mut found = placed(&host, &assignment.data_dir).await?;
    for addon in addons::read(&Variables(call.templar()))? {
        let (Some(text), path) = (text_of(call, &addon)?, folder.join(format!("{PREFIX}{}.yaml", addon.name))) else {
            continue;
        };
        if found.extract_if(.., |(known, _)| *known == path).next().is_none_or(|(_, before)| before != text) {
            // Manifests often hold Secrets.
            let note = Diff::note(path.display().to_string(), format!("{} is written", path.display()));
            call.apply(Write::Directory { path: folder.clone(), attributes: Attributes::mode(0o700) }).await?;
            call.apply(Change::file(path, text, Attributes::mode(0o600)).showing(note)).await?;
        }
    }
    for (path, _) in found.iter().filter(|(path, _)| !is_retired(path)) {
        let verb = if call.check_mode() { "would" } else { "will" };
        call.announce(&format!("the objects of {} {verb} be deleted once no server declares them", path.display()));
        call.apply(Write::Rename { from: path.clone(), to: path.with_extension(RETIRED) }).await?;
    }
    Ok(Report::default().with("retired", !found.is_empty()))
}

async fn prune(call: &Call<'_>) -> Result<Report, Failure> {
    if call.check_mode() {
        return Ok(Report::skipped("nothing was set aside in check mode"));
    }
    let node = Installation::find(call.host().await?).await?;
    let cluster = Cluster::of(call)?;
    let mut kept = declared_on(&node).await?;
    for host in &cluster.servers {
        if **host == *call.host_name() {
            continue;
        }
        match ask(call, host, |server| async move { declared_on(&server).await }).await {
            Ok(objects) => kept.extend(objects),
            Err(failure) => {
                call.warn(format!("the objects of former add-ons stay, since {host} may declare them: {failure}"));
                return Ok(Report::default());
            }
        }
    }
    for (path, text) in placed(&node.host, &node.data_dir).await?.into_iter().filter(|(path, _)| is_retired(path)) {
        delete(call, &node, &manifest::to_delete(&objects_of(&path, &text)?, &kept)).await?;
        // k3s's own note of the file. With it left, the same manifest would not be applied again.
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let note = format!("/apis/k3s.cattle.io/v1/namespaces/kube-system/addons/{name}");
        cluster.api(&[]).await?.change("DELETE", &note, &serde_json::json!({})).await?;
        call.apply(Write::Remove { path }).await?;
    }
    Ok(Report::default())
}

fn objects_of(path: &Path, text: &str) -> Result<Vec<Yaml>, Failure> {
    manifest::objects(text).map_err(|problem| Failure::new(format!("{} {problem}", path.display())))
}

async fn declared_on(server: &Installation) -> Result<Vec<Yaml>, Failure> {
    let is_applied = |name: &Path| name.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json");
    let files = read(&server.host, &server.data_dir.join(FOLDER), is_applied).await?;
    Ok(files.iter().flat_map(|(_, text)| manifest::objects(text).unwrap_or_default()).collect())
}

/// Whether the node holds the manifest of an add-on that is in use.
pub async fn are_placed(node: &Installation) -> Result<bool, Failure> {
    Ok(placed(&node.host, &node.data_dir).await?.iter().any(|(path, _)| !is_retired(path)))
}

/// The manifests that Quorate wrote, in use or set aside.
async fn placed(host: &Observer, data_dir: &Path) -> Result<Vec<(PathBuf, String)>, Failure> {
    let mut files = read(host, &data_dir.join(FOLDER), |name| name.to_string_lossy().starts_with(PREFIX)).await?;
    files.retain(|(_, text)| text.starts_with(HEADER));
    Ok(files)
}

/// Through kubectl, which knows where each kind of object lives.
async fn delete(call: &Call<'_>, node: &Installation, objects: &[&Yaml]) -> Result<(), Failure> {
    let Some(binary) = node.binary.as_ref().filter(|_| !objects.is_empty()) else { return Ok(()) };
    let login = format!("--kubeconfig={}", node.admin_kubeconfig().display());
    let words =
        [&binary.to_string_lossy(), "kubectl", &login, "delete", "--ignore-not-found", "--wait=false", "-f", "-"];
    let mut process = Process::new(words).within(PATIENCE);
    process.stdin =
        objects.iter().map(|object| format!("{}\n", manifest::reference(object))).collect::<String>().into();
    let output = call.run(process).await?.unwrap_or_default();
    let said = output.stderr_text();
    // The objects of a kind that the cluster no longer has went with it.
    let is_gone = |line: &str| line.contains("no matches for kind") || line.starts_with("ensure CRDs are installed");
    if output.succeeded() || !said.is_empty() && said.lines().all(is_gone) {
        return Ok(());
    }
    Err(Failure::new(format!("the objects of a former add-on cannot be deleted: {}", said.trim())))
}

fn is_retired(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == RETIRED)
}

async fn read(
    host: &Observer,
    folder: &Path,
    is_wanted: impl Fn(&Path) -> bool,
) -> Result<Vec<(PathBuf, String)>, Failure> {
    let entries = host.list(folder).await?.into_iter();
    let entries = entries.filter(|entry| entry.stat.kind != FileKind::Directory && is_wanted(&entry.path));
    let files: Vec<_> = entries
        .map(|entry| async move {
            let path = folder.join(entry.path);
            Ok::<_, Failure>((path.clone(), host.read_text(path).await?.unwrap_or_default()))
        })
        .collect();
    try_join_all(files).await
}
