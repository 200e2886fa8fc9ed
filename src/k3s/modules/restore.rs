//! Leaves one server with the restored data as etcd's only member, and the others blank. All are stopped, so
//! that the roll which follows starts the one and has the others join it.

use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;

use crate::host::{Attributes, Process, Write};
use crate::k3s::cluster::{Cluster, installation_of, refused, run_on, systemctl};
use crate::k3s::node::{Datastore, Installation, Record, Unit, environment_of, installed_version};
use crate::k3s::role::Role;
use crate::k3s::version::Version;
use crate::k3s::wanted::{STAGED_BINARY, Variables};
use crate::modules::files::folder_of;
use crate::modules::{Call, Change, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.restore",
    "Stops all servers, restores `k3s_snapshot` on one, and sets the data of the others aside. With `k3s_restore_on` \
     alone, that server's present data is kept. It asks first.",
    &[],
    |call| Box::pin(run(call)),
);

/// Below `server`. The certificates go too, since k3s refuses those that are newer than its data.
const SET_ASIDE: [&str; 3] = ["db/etcd", "tls", "cred"];
/// In `server/db`, each before a time: what k3s moves aside for a snapshot, and the copy made where there is none.
const MOVED: &str = "etcd-old-";
const COPIED: &str = "etcd-before-reset-";
/// Stands in for the snapshot folder while k3s unpacks a snapshot.
const UNPACKING: &str = "server/db/quorate-unpacking";

struct Server {
    host: String,
    node: Installation,
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (cluster, variables) = (Cluster::of(call)?, Variables(call.templar()));
    cluster.lock().await?;
    let servers = servers(&cluster).await?;
    let (chosen, snapshot) =
        choose(&servers, variables.optional_text("k3s_restore_on")?, variables.optional_text("k3s_snapshot")?).await?;
    chosen.node.conceal_secrets(call);
    let source = snapshot.as_ref().map_or("the present data".into(), |path| path.display().to_string());
    let downgrade = downgrade(&servers, &variables).await?;
    let act = format!("stop every server, and replace the cluster's data with {source} of {}{downgrade}", chosen.host);
    cluster.confirm(&act).await?;
    for server in &servers {
        cluster.require_no_rival(&server.node.host).await?;
    }

    let marks = try_join_all(servers.iter().map(|server| server.node.host.stat(server.node.restore_mark()))).await?;
    for Server { host, node } in &servers {
        if node.datastore.is_some() {
            call.apply_on(host, Change::file(node.restore_mark(), "", Attributes::mode(0o600))).await?;
        }
    }
    try_join_all(servers.iter().map(|server| cluster.stop(&server.host, &server.node))).await?;
    if let Err(failure) = reset(call, chosen, snapshot.as_deref()).await {
        // After an interrupted restore, what they had is no longer one cluster.
        if marks.iter().all(Option::is_none) && put_back(call, chosen).await? {
            unmark(call, &servers).await?;
            for Server { host, node } in &servers {
                if node.unit.as_ref().is_none_or(Unit::is_stopped) {
                    continue;
                }
                let unit =
                    node.unit_files.first().map_or(Role::Server.unit().into(), |file| file.path.to_string_lossy());
                systemctl(call, host, &["enable", "--now", "--no-block", &unit]).await?;
            }
            return Err(Failure::new(format!("{failure}. The servers start again with the data that they had")));
        }
        return Err(failure);
    }
    for other in servers.iter().filter(|server| server.host != chosen.host) {
        set_aside(call, other).await?;
    }
    note_restart(&cluster).await?;
    unmark(call, &servers).await?;
    Ok(Report::default().with("host", chosen.host.as_str()))
}

async fn servers(cluster: &Cluster<'_>) -> Result<Vec<Server>, Failure> {
    let (mut servers, in_run) = (Vec::new(), cluster.hosts_of_the_run()?);
    for host in cluster.servers.iter().map(ToString::to_string) {
        if !in_run.contains(&host) {
            return Err(refused([format!("{host} is outside --limit, and would go on with the old data")]));
        }
        let node = installation_of(cluster.call, &host).await?;
        if node.datastore.is_some_and(|datastore| datastore != Datastore::Etcd) {
            return Err(refused([format!(
                "{host} has no embedded etcd, so restore its datastore by that one's means"
            )]));
        }
        servers.push(Server { host, node });
    }
    Ok(servers)
}

/// For the question to the user. Empty if no server goes back.
async fn downgrade(servers: &[Server], variables: &Variables<'_>) -> Result<String, Failure> {
    let mut newest = None;
    for Server { node, .. } in servers.iter().filter(|server| !server.node.is_blank()) {
        let binary = match &node.binary {
            Some(binary) => installed_version(&node.host, binary).await?,
            None => None,
        };
        newest = newest.max(Record::last_ran(Record::read(&node.host).await?.as_ref(), binary.as_ref()));
    }
    Ok(match newest.zip(variables.text("k3s_version")?.parse::<Version>().ok()) {
        Some((from, to)) if to < from => format!(", and downgrade k3s from {from} to {to}"),
        _ => String::new(),
    })
}

async fn choose(
    servers: &[Server],
    host: Option<String>,
    snapshot: Option<String>,
) -> Result<(&Server, Option<PathBuf>), Failure> {
    let is_eligible =
        |server: &&Server| server.node.unit.is_some() && host.as_ref().is_none_or(|host| *host == server.host);
    let eligible: Vec<&Server> = servers.iter().filter(is_eligible).collect();
    match (&host, &snapshot, eligible.first()) {
        (Some(host), _, None) => return Err(refused([format!("k3s_restore_on: {host} is no server that has k3s")])),
        (Some(_), None, Some(server)) if server.node.datastore.is_some() => return Ok((server, None)),
        _ => {}
    }
    let mut known = Vec::new();
    for server in eligible {
        let (disk, folder) = (&server.node.host, server.node.snapshot_dir());
        if let Some(path) = snapshot.as_ref().map(|name| folder.join(name))
            && disk.stat(&path).await?.is_some_and(|stat| stat.kind == crate::host::FileKind::File)
        {
            return Ok((server, Some(path)));
        }
        known.extend(disk.list(folder).await?.iter().map(|entry| entry.path.display().to_string()));
    }
    let problem =
        snapshot.map_or("name a snapshot with -e k3s_snapshot=NAME".into(), |name| format!("no server has {name}"));
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    Err(refused([format!("{problem}. The servers have these: {known}")]))
}

/// With the unit's flags and environment, and in the version that the cluster is to run afterwards.
async fn reset(call: &Call<'_>, server: &Server, snapshot: Option<&Path>) -> Result<(), Failure> {
    let (Server { host, node }, variables) = (server, Variables(call.templar()));
    // k3s refuses one flag in two spellings, and `--server` is added below.
    let spell_out =
        |word: String| if word == "-s" || word.starts_with("-s=") { word.replacen("-s", "--server", 1) } else { word };
    let mut process = Process::new(node.command().into_iter().map(spell_out));
    if let Some(staged) = node.binary.as_ref().map(|binary| binary.with_file_name(STAGED_BINARY))
        && installed_version(&node.host, &staged).await? == variables.text("k3s_version")?.parse().ok()
    {
        process.argv[0] = staged.display().to_string();
    }
    // k3s refuses to reset while it has a server to join.
    process.argv.extend(["--server=".into(), "--cluster-reset".into()]);
    process.argv.extend(snapshot.map(|path| format!("--cluster-reset-restore-path={}", path.display())));
    // A local file is not to be looked for in a bucket.
    process.argv.extend(node.flags.is_on("etcd-s3").then(|| "--etcd-s3=false".into()));
    process.environment = environment_of(&node.unit_files, &node.environment_files);

    let unpacking = node.data_dir.join(UNPACKING);
    match snapshot {
        None => copy_aside(call, server).await?,
        // Some releases look for it at its whole path below the snapshot folder (k3s-io/k3s#14526).
        Some(zip) if zip.extension().is_some_and(|end| end == "zip") => {
            let link = below(&unpacking, zip);
            let writes = vec![
                Write::Remove { path: unpacking.clone() },
                Write::Directory { path: folder_of(&link).into(), attributes: Attributes::mode(0o700) },
                Write::Link { path: link, target: zip.into(), hard: false },
            ];
            call.apply_on(host, Change { writes, diff: None }).await?;
            process.argv.push(format!("--etcd-snapshot-dir={}", unpacking.display()));
        }
        Some(_) => {}
    }
    call.apply_on(host, Write::Remove { path: node.data_dir.join("server/db/reset-flag") }).await?;
    let output = run_on(call, host, process.within(variables.timeout()?)).await?;
    call.apply_on(host, Write::Remove { path: unpacking }).await?;
    let log = output.stderr_text();
    match (output.succeeded(), output.timed_out) {
        (true, _) => Ok(()),
        (_, true) => Err(Failure::new(format!("k3s on {host} has not restored the data within k3s_gate_timeout"))),
        _ => Err(Failure::new(format!(
            "k3s on {host} cannot restore the data: {}",
            log.lines().last().unwrap_or_default()
        ))),
    }
}

fn below(folder: &Path, path: &Path) -> PathBuf {
    let path = crate::files::normalize(path);
    folder.join(path.strip_prefix("/").unwrap_or(&path))
}

/// Without a snapshot k3s resets its data in place, and that may be the last copy. A part never gets the name.
async fn copy_aside(call: &Call<'_>, server: &Server) -> Result<(), Failure> {
    let (Server { host, node }, db) = (server, server.node.data_dir.join("server/db"));
    let script = r#"cd "$1" || exit; rm -rf etcd-copying
        cp -a etcd/. etcd-copying && sync && mv etcd-copying "$2" || { rm -rf etcd-copying; exit 1; }"#;
    let name = format!("{COPIED}{}", node.identity.now.as_secs());
    let process = Process::new(["sh", "-c", script, "copy", &db.to_string_lossy(), &name]);
    let output = run_on(call, host, process).await?;
    if output.succeeded() {
        return Ok(());
    }
    Err(Failure::new(format!("the data of {host} cannot be copied aside: {}", output.stderr_text().trim())))
}

/// k3s moves its data aside before it reads the snapshot. Returns whether the server is as it was.
async fn put_back(call: &Call<'_>, server: &Server) -> Result<bool, Failure> {
    let (Server { host, node }, db) = (server, server.node.data_dir.join("server/db"));
    let is_recent = |entry: &crate::host::Entry| {
        let time = entry
            .path
            .to_str()
            .and_then(|name| name.strip_prefix(MOVED).or(name.strip_prefix(COPIED))?.parse::<u64>().ok());
        time.is_some_and(|time| time >= node.identity.now.as_secs())
    };
    let Some(old) = node.host.list(&db).await?.into_iter().find(is_recent) else {
        return Ok(node.host.stat(db.join("reset-flag")).await?.is_none());
    };
    let writes = vec![
        Write::Remove { path: db.join("etcd") },
        Write::Rename { from: db.join(old.path), to: db.join("etcd") },
        Write::Remove { path: db.join("reset-flag") },
    ];
    call.apply_on(host, Change { writes, diff: None }).await.map(|_| true)
}

/// Its snapshots stay where they are.
async fn set_aside(call: &Call<'_>, server: &Server) -> Result<(), Failure> {
    let Server { host, node } = server;
    for from in SET_ASIDE.map(|name| node.data_dir.join("server").join(name)) {
        if node.host.stat(&from).await?.is_some() {
            let to = format!("{}-old-{}", from.display(), node.identity.now.as_secs()).into();
            call.apply_on(host, Write::Rename { from, to }).await?;
        }
    }
    Ok(())
}

/// What a kubelet has seen is newer than the restored data.
async fn note_restart(cluster: &Cluster<'_>) -> Result<(), Failure> {
    let in_run = cluster.hosts_of_the_run()?;
    for host in cluster.servers.iter().chain(&cluster.agents).filter(|host| in_run.iter().any(|it| **it == ***host)) {
        if let Some(mut record) = Record::read(&cluster.call.other_host(host).await?).await? {
            record.pending.push("the cluster was restored".into());
            record.pending.dedup();
            cluster.call.apply_on(host, record.saving()?).await?;
        }
    }
    Ok(())
}

async fn unmark(call: &Call<'_>, servers: &[Server]) -> Result<(), Failure> {
    for Server { host, node } in servers {
        call.apply_on(host, Write::Remove { path: node.restore_mark() }).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshots_second_path_stays_in_the_folder() {
        for path in ["/srv/a.zip", "/x/../srv/a.zip"] {
            assert_eq!(below(Path::new("/unpacking"), Path::new(path)), Path::new("/unpacking/srv/a.zip"));
        }
    }
}
