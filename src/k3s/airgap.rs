//! `airgap_dir`: which of the files in a folder of the controller belong on which machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::node::checksum_of;
use super::release::{Cpu, checksum_in};
use crate::modules::files::find_file;
use crate::modules::{Call, Failure};

pub const IMAGES_PREFIX: &str = "k3s-airgap-images-";
/// All that k3s imports, best first.
const ARCHIVES: [&str; 8] = [".tar.zst", ".tzst", ".tar.gz", ".tgz", ".tar.lz4", ".tar.bz2", ".tbz", ".tar"];

pub struct Airgap {
    folder: PathBuf,
    names: Vec<String>,
    cpu: Cpu,
}

impl Airgap {
    pub fn open(call: &Call, folder: &str, cpu: Cpu) -> Result<Self, Failure> {
        let folder = find_file(call, "files", folder)?;
        Ok(Self { names: crate::files::sorted_names(&folder)?, folder, cpu })
    }

    pub fn binary(&self) -> Result<PathBuf, Failure> {
        let choices = [format!("k3s-{}", self.cpu.name), self.cpu.binary.into(), "k3s".into()];
        let name = choices.iter().find(|name| self.names.contains(name));
        let missing = || Failure::new(format!("airgap_dir, {}, has no {}", self.folder.display(), self.cpu.binary));
        Ok(self.folder.join(name.ok_or_else(missing)?))
    }

    /// Of the binary, which must be for this CPU and agree with the release's list if that lies beside it.
    pub async fn checksum(&self, call: &Call<'_>) -> Result<String, Failure> {
        static CHECKSUMS: Mutex<BTreeMap<PathBuf, Arc<OnceCell<Option<String>>>>> = Mutex::new(BTreeMap::new());
        let (controller, binary, list) = (call.controller().await?, self.binary()?, self.folder.join(self.cpu.list()));
        let shared = CHECKSUMS.lock().entry(binary.clone()).or_default().clone();
        let (checksum, header, listed) = tokio::try_join!(
            shared.get_or_try_init(|| checksum_of(&controller, &binary)),
            controller.read_part(&binary, 0, 20),
            controller.read_text(&list)
        )?;
        let binary = binary.display();
        if !self.cpu.can_run(&header) {
            return Err(Failure::new(format!("{binary} is for another CPU; add the release's {}", self.cpu.binary)));
        }
        let checksum = checksum.clone().ok_or_else(|| Failure::new(format!("{binary} is no readable file")))?;
        match listed.as_deref().and_then(|list| checksum_in(list, self.cpu.binary)) {
            Some(listed) if !listed.eq_ignore_ascii_case(&checksum) => {
                Err(Failure::new(format!("{binary} does not have the checksum that {} gives", list.display())))
            }
            _ => Ok(checksum),
        }
    }

    /// One of k3s's own archives for this CPU, and every archive of the operator's.
    pub fn images(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        let mut own = ARCHIVES.iter().map(|ending| format!("{IMAGES_PREFIX}{}{ending}", self.cpu.name));
        let own = own.find(|name| self.names.contains(name));
        let is_wanted = move |name: &&String| match name.starts_with(IMAGES_PREFIX) {
            true => Some(*name) == own.as_ref(),
            false => ARCHIVES.iter().any(|ending| name.ends_with(ending)) && !name.starts_with('.'),
        };
        self.names.iter().filter(is_wanted).map(|name| (name.as_str(), Path::join(&self.folder, name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cpu_gets_its_own_files() {
        let names = "._own.tar k3s k3s-airgap-images-amd64.tar k3s-airgap-images-amd64.tar.zst \
                     k3s-airgap-images-arm.tar.gz k3s-airgap-images-arm64.tar k3s-arm64 k3s-armhf own.tgz";
        for (machine, binary, images) in [
            ("x86_64", "k3s", "k3s-airgap-images-amd64.tar.zst"),
            ("aarch64", "k3s-arm64", "k3s-airgap-images-arm64.tar"),
            ("armv7l", "k3s-armhf", "k3s-airgap-images-arm.tar.gz"),
        ] {
            let (names, cpu) = (names.split_whitespace().map(Into::into).collect(), Cpu::of(machine).unwrap());
            let airgap = Airgap { folder: PathBuf::new(), names, cpu };
            assert_eq!(airgap.binary().unwrap(), Path::new(binary));
            assert_eq!(airgap.images().map(|(name, _)| name).collect::<Vec<_>>(), [images, "own.tgz"]);
        }
    }
}
