//! Where k3s's releases are, and what their checksums say.

use std::time::Duration;

use super::wanted::Wanted;
use crate::host::{HttpRequest, Observer};
use crate::modules::Failure;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy)]
pub struct Cpu {
    /// As in the names of a release's files.
    pub name: &'static str,
    pub binary: &'static str,
    /// What an ELF header has at offset 18.
    elf_machine: [u8; 2],
}

impl Cpu {
    /// By `uname -m`.
    pub fn of(machine: &str) -> Result<Self, Failure> {
        let (name, binary, elf_machine) = match machine {
            "x86_64" | "amd64" => ("amd64", "k3s", [62, 0]),
            "aarch64" | "arm64" => ("arm64", "k3s-arm64", [183, 0]),
            "s390x" => ("s390x", "k3s-s390x", [0, 22]),
            _ if machine.starts_with("arm") => ("arm", "k3s-armhf", [40, 0]),
            _ => return Err(Failure::invalid(format!("k3s has no release for the CPU {machine}"))),
        };
        Ok(Self { name, binary, elf_machine })
    }

    /// The name of the list of checksums.
    pub fn list(self) -> String {
        format!("sha256sum-{}.txt", self.name)
    }

    /// As far as a program's first 20 bytes tell.
    pub fn can_run(self, header: &[u8]) -> bool {
        !header.starts_with(b"\x7fELF") || header.get(18..20) == Some(&self.elf_machine)
    }
}

pub fn checksum_in<'a>(list: &'a str, asset: &str) -> Option<&'a str> {
    let mut entries = list.lines().filter_map(|line| line.split_once(char::is_whitespace));
    let (checksum, _) = entries.find(|(_, name)| name.trim() == asset)?;
    (checksum.len() == 64 && checksum.chars().all(|digit| digit.is_ascii_hexdigit())).then_some(checksum)
}

impl Wanted {
    pub fn release_request(&self, asset: &str) -> HttpRequest {
        let tag = self.version.to_string().replace('+', "%2B");
        let request = HttpRequest::get(format!("{}/{tag}/{asset}", self.installer.releases_url), PATIENCE);
        HttpRequest { environment: self.installer.environment.clone(), ..request }
    }

    /// Asked from the node, which may reach a mirror that the controller cannot.
    pub async fn release_checksum(&self, host: &Observer, cpu: Cpu) -> Result<String, Failure> {
        let (binary, request) = (cpu.binary, self.release_request(&cpu.list()));
        let (version, url) = (&self.version, request.url.clone());
        let response = host.http(request).await?;
        if response.status != 200 {
            return Err(Failure::new(format!("no release {version}: {url} answers with status {}", response.status)));
        }
        let checksum = checksum_in(&String::from_utf8_lossy(&response.body), binary).map(str::to_lowercase);
        checksum.ok_or_else(|| Failure::new(format!("{url} has no checksum for {binary}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_is_for_the_cpu_that_its_header_names() {
        let arm64 = [&b"\x7fELF"[..], &[0; 14], &[183, 0]].concat();
        let runs = ["aarch64", "x86_64", "armv7l"].map(|machine| Cpu::of(machine).unwrap().can_run(&arm64));
        assert_eq!(runs, [true, false, false]);
    }

    #[test]
    fn the_binarys_own_line_is_taken() {
        let [images, binary] = ["a", "b"].map(|digit| digit.repeat(64));
        let list = format!("{images}  k3s-airgap-images-amd64.tar\r\n{binary}  k3s\r\n");
        assert_eq!(checksum_in(&list, "k3s"), Some(binary.as_str()));
        assert_eq!(checksum_in(&list, "k3s-arm64"), None);
        assert_eq!(checksum_in("<html> k3s", "k3s"), None);
    }
}
