//! `extra_install_envs`: the variables of k3s's install script, whose work Quorate does itself.

use std::path::PathBuf;

use super::variables::invalid;
use crate::modules::Failure;
use crate::value::Map;

pub const STAGED_BINARY: &str = ".k3s-staged";
const VARIABLE: &str = "extra_install_envs";
const RELEASES: &str = "https://github.com/k3s-io/k3s/releases/download";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Links {
    IfAbsent,
    Never,
    Always,
}

pub struct Installer {
    pub bin_dir: PathBuf,
    pub releases_url: String,
    pub downloads: bool,
    pub links: Links,
    /// Goes into the service's environment. The proxy variables among them serve downloads too.
    pub environment: Vec<(String, String)>,
    /// Variables that have no effect here.
    pub unused: Vec<String>,
}

impl Installer {
    pub fn new(variables: &Map) -> Result<Self, Failure> {
        let mut installer = Self {
            bin_dir: "/usr/local/bin".into(),
            releases_url: RELEASES.into(),
            downloads: true,
            links: Links::IfAbsent,
            environment: Vec::new(),
            unused: Vec::new(),
        };
        for (name, value) in variables.iter() {
            let (name, text, is_on) = (name.to_string(), value.to_string(), value.to_bool() == Some(true));
            let is_proxy = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].contains(&name.to_uppercase().as_str());
            match name.strip_prefix("INSTALL_K3S_") {
                Some("BIN_DIR") => installer.bin_dir = text.into(),
                Some("ARTIFACT_URL") => installer.releases_url = text.trim_end_matches('/').into(),
                Some("SKIP_DOWNLOAD") => installer.downloads &= !is_on && text != "binary",
                Some("BIN_DIR_READ_ONLY") if is_on => (installer.downloads, installer.links) = (false, Links::Never),
                Some("SYMLINK") if text == "skip" => installer.links = Links::Never,
                Some("SYMLINK") if text == "force" => installer.links = Links::Always,
                // The prereq role reads the first two.
                Some("SKIP_SELINUX_RPM" | "SELINUX_WARN" | "BIN_DIR_READ_ONLY") => {}
                Some("NAME" | "TYPE" | "SKIP_ENABLE" | "SYMLINK" | "PR" | "COMMIT") => {
                    return Err(invalid(VARIABLE, format!("sets {name}={text}, which Quorate does not support")));
                }
                None if is_proxy || name.starts_with("K3S_") || name.starts_with("CONTAINERD_") => {
                    installer.environment.push((name, text));
                }
                _ => installer.unused.push(name),
            }
        }
        if installer.bin_dir.is_relative() {
            return Err(invalid(VARIABLE, "must give INSTALL_K3S_BIN_DIR as an absolute path"));
        }
        Ok(installer)
    }

    pub fn binary(&self) -> PathBuf {
        self.bin_dir.join("k3s")
    }

    /// Where a download waits, checked, until k3s may stop.
    pub fn staged_binary(&self) -> PathBuf {
        self.bin_dir.join(STAGED_BINARY)
    }
}
