//! The files that k3s would read if it started now, whoever wrote them.

use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;

use super::{DATA_DIR, Installation, REGISTRIES_FILE};
use crate::host::HostError;
use crate::k3s::flags::Flags;

/// What changes there while k3s runs is no setting.
const VOLATILE: &[&str] = &["/dev", "/proc", "/run", "/sys", "/var/run"];
/// Below the data folder, what k3s writes itself.
const GENERATED: &[&str] = &["agent", "data", "server/cred", "server/db", "server/tls", "server/token"];
const CONTAINERD_TEMPLATES: [&str; 2] = ["config.toml.tmpl", "config-v3.toml.tmpl"];
const CONTAINERD_DROP_INS: [&str; 2] = ["config.toml.d", "config-v3.toml.d"];
const KUBELETS_OWN: [&str; 3] = ["00-k3s-defaults.conf", "10-cli-config.conf", "20-cli-config-dir"];

impl Installation {
    /// The binary, the unit, the environment, the config files and the registries.
    pub fn direct_inputs(&self) -> Vec<PathBuf> {
        let texts = [&self.unit_files, &self.environment_files, &self.config_files].into_iter().flatten();
        let registries = self.flags.text("private-registry").unwrap_or(REGISTRIES_FILE);
        texts.map(|file| file.path.clone()).chain(self.binary.clone()).chain([registries.into()]).collect()
    }

    /// Whatever a setting names, and the operator's files for containerd and the kubelet.
    pub async fn indirect_inputs(&self) -> Result<Vec<PathBuf>, HostError> {
        let (containerd, kubelet) =
            (self.data_dir.join("agent/etc/containerd"), self.data_dir.join("agent/etc/kubelet.conf.d"));
        let folders = [&CONTAINERD_DROP_INS.map(|name| containerd.join(name))[..], &[kubelet]].concat();
        let listings = try_join_all(folders.iter().map(|folder| self.host.list(folder))).await?;
        let mut paths = named_by(&self.flags, &self.data_dir);
        paths.extend(CONTAINERD_TEMPLATES.map(|name| containerd.join(name)));
        for (folder, entries) in folders.iter().zip(listings) {
            let drop_ins = entries.iter().filter(|entry| !KUBELETS_OWN.iter().any(|own| entry.path == Path::new(own)));
            paths.extend(drop_ins.map(|entry| folder.join(&entry.path)));
        }
        Ok(paths)
    }
}

fn named_by(flags: &Flags, data_dir: &Path) -> Vec<PathBuf> {
    let settings = flags.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value.as_str())));
    let settings = settings.filter_map(|(name, value)| match name.ends_with("-arg") {
        true => value.trim_start_matches('-').split_once('='),
        false => Some((name, value)),
    });
    // The kubelet reads its resolv.conf again for each pod.
    let is_read_at_start = |name: &str| {
        !matches!(name, "write-kubeconfig" | "resolv-conf" | "node-label") && !name.split('-').any(|word| word == "log")
    };
    let is_generated = |path: &Path| {
        let inner = path.strip_prefix(data_dir).or(path.strip_prefix(DATA_DIR));
        inner.is_ok_and(|inner| GENERATED.iter().any(|folder| inner.starts_with(folder)))
    };
    settings
        .filter(|(name, _)| is_read_at_start(name))
        .map(|(_, value)| PathBuf::from(value))
        .filter(|path| path.is_absolute() && !is_generated(path) && !VOLATILE.iter().any(|top| path.starts_with(top)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_file_that_a_setting_names_is_an_input_unless_k3s_writes_it() {
        let flags = Flags::from_config(
            "kube-apiserver-arg:\n- audit-policy-file=/d/server/audit.yaml\n- --audit-log-path=/d/server/audit.log\n\
             - tls-cert-file=/d/server/tls/own.crt\n\
             a-flag-of-next-year: /etc/new.conf\nwrite-kubeconfig: /root/config\nlog: /k3s.log\n\
             container-runtime-endpoint: /run/crio.sock\nnode-name: a",
        );
        assert_eq!(
            named_by(&flags.unwrap(), Path::new("/d")),
            ["/d/server/audit.yaml", "/etc/new.conf"].map(Path::new)
        );
    }
}
