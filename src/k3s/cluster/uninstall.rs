//! Takes k3s and its data off a machine.

use std::path::{Path, PathBuf};

use super::{Cluster, installation_of, mounts, run_lines, run_on, systemctl};
use crate::host::{Process, Write};
use crate::k3s::node::{DATA_DIR, Installation, Record};
use crate::k3s::role::Role;
use crate::k3s::wanted::STAGED_BINARY;
use crate::modules::{Call, Change, Failure};

/// The data folder may be a disk that holds other things too.
const IN_DATA_DIR: [&str; 4] = ["agent", "data", "server", "storage"];
const RUNTIME: [&str; 4] = ["/run/k3s", "/run/flannel", "/var/lib/kubelet", "/var/lib/cni"];
const SETTINGS: [&str; 2] = ["/etc/rancher/node", "/etc/rancher/k3s"];
const BESIDE_THE_BINARY: [&str; 4] = [STAGED_BINARY, "k3s-killall.sh", "k3s-uninstall.sh", "k3s-agent-uninstall.sh"];

impl Cluster<'_> {
    /// For good, a reboot included.
    pub async fn stop(&self, host: &str, node: &Installation) -> Result<(), Failure> {
        let Some(unit) = &node.unit else { return Ok(()) };
        systemctl(self.call, host, &["stop", unit.role.unit()]).await?;
        // Not `disable`, which would also unlink a unit that lies outside systemd's own folders.
        let link = Path::new("/etc/systemd/system/multi-user.target.wants").join(unit.role.unit());
        self.call.apply_on(host, Write::Remove { path: link }).await?;
        // Until then systemd goes on saying that the unit is enabled.
        systemctl(self.call, host, &["daemon-reload"]).await
    }

    /// The unit goes last, so that an interrupted run leaves what the next one needs to find the rest.
    pub async fn uninstall(&self, host: &str) -> Result<(), Failure> {
        let (call, node) = (self.call, installation_of(self.call, host).await?);
        let record = Record::read(&node.host).await?;
        // The pods and folders of some other Kubernetes are not ours to remove.
        if node.unit.is_none() && node.is_blank() && record.is_none() {
            return Ok(());
        }
        node.conceal_secrets(call);
        self.stop(host, &node).await?;

        let mut record = record.unwrap_or_default();
        while let Some((name, on_remove)) = record.addons.pop_first() {
            run_lines(call, host, &format!("the on_remove of {name}"), &on_remove).await?;
            call.apply_on(host, record.saving()?).await?;
        }
        for dest in record.addon_files.keys() {
            call.apply_on(host, record.giving_back(&node.host, dest).await?).await?;
        }

        let data_dir = node.host.resolve(&node.data_dir).await?;
        let mut folders: Vec<PathBuf> = IN_DATA_DIR.iter().map(|name| data_dir.join(name)).collect();
        // Pods have their mounts wherever these lead.
        let mut mount_roots = folders.clone();
        for folder in RUNTIME {
            mount_roots.push(node.host.resolve(folder).await?);
            folders.push(folder.into());
        }
        let unit = node.role().unwrap_or(Role::Agent).unit();
        let mut script = Process::new(["sh", "-c", include_str!("uninstall.sh"), "uninstall", unit]);
        script.argv.extend(mount_roots.iter().map(|folder| folder.display().to_string()));
        let output = run_on(call, host, script).await?;
        if !output.succeeded() {
            return Err(Failure::new(format!("cannot clear the pods off {host}: {}", output.stderr_text().trim())));
        }

        folders.extend(SETTINGS.map(PathBuf::from));
        let mut paths = Vec::new();
        for folder in &folders {
            paths.extend(contents(call, host, &node, folder).await?);
        }
        if node.host.inspect(DATA_DIR, false, None).await?.is_some_and(|stat| stat.link_target.is_some()) {
            paths.push(DATA_DIR.into());
        }
        paths.extend(programs(&node).await?);
        paths.extend(unit_files(&node).await?);
        let writes = paths.into_iter().map(|path| Write::Remove { path }).collect();
        call.apply_on(host, Change { writes, diff: None }).await?;

        folders.push(data_dir.clone());
        let mut tidy = Process::new(["sh", "-c", r#"rm -f "$1/.lock"; shift; rmdir "$@"; :"#, "tidy"]);
        tidy.argv.extend([&data_dir].into_iter().chain(&folders).map(|folder| folder.display().to_string()));
        run_on(call, host, tidy).await?;
        systemctl(call, host, &["daemon-reload"]).await?;
        // It fails if the unit had not.
        run_on(call, host, Process::new(["systemctl", "reset-failed", unit])).await.map(drop)
    }
}

/// What is to be deleted of a folder. It may be a mount point of its own, which can only be emptied.
/// What lies behind a link or on a network may hold the data of others.
async fn contents(call: &Call<'_>, host: &str, node: &Installation, folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let Some(stat) = node.host.inspect(folder, false, None).await? else { return Ok(Vec::new()) };
    if let Some(target) = stat.link_target {
        call.warn(format!("{} on {host} is a link, so the files in {} stay", folder.display(), target.display()));
        return Ok(vec![folder.into()]);
    }
    // First, since it sets off an automount.
    let entries = node.host.list(folder).await?;
    let table = node.host.read_text("/proc/self/mounts").await?.unwrap_or_default();
    if mounts::is_networked(&table, &node.host.resolve(folder).await?) {
        call.warn(format!("{} on {host} is on a network file system, so its files stay", folder.display()));
        return Ok(Vec::new());
    }
    Ok(entries.into_iter().map(|entry| folder.join(entry.path)).collect())
}

/// A package's binary is the package manager's to remove, and one on a read-only disk nobody's.
async fn programs(node: &Installation) -> Result<Vec<PathBuf>, Failure> {
    let Some((binary, folder)) = node.binary.as_deref().and_then(|binary| Some((binary, binary.parent()?))) else {
        return Ok(Vec::new());
    };
    if folder == Path::new("/usr/bin") || !node.host.stat(folder).await?.is_some_and(|stat| stat.writable) {
        return Ok(Vec::new());
    }
    let mut paths: Vec<PathBuf> = BESIDE_THE_BINARY.iter().map(|name| folder.join(name)).collect();
    for tool in ["kubectl", "crictl", "ctr"].map(|name| folder.join(name)) {
        let target = node.host.inspect(&tool, false, None).await?.and_then(|stat| stat.link_target);
        paths.extend(target.filter(|target| folder.join(target) == binary).map(|_| tool));
    }
    Ok([paths, vec![binary.into()]].concat())
}

async fn unit_files(node: &Installation) -> Result<Vec<PathBuf>, Failure> {
    let Some(unit) = node.own_unit_file() else { return Ok(Vec::new()) };
    let file = node.host.resolve(&unit.path).await?;
    let link = Path::new("/etc/systemd/system").join(file.file_name().unwrap_or_default());
    Ok(vec![file.with_added_extension("env"), file, link])
}
