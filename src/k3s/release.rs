//! Where k3s's releases are, and what their checksums say.

use std::time::Duration;

use super::layout::Layout;
use crate::host::HttpRequest;
use crate::modules::Failure;

const PATIENCE: Duration = Duration::from_secs(60);

/// The names of the binary and of the checksum list, by `uname -m`.
fn assets(machine: &str) -> Option<(&'static str, &'static str)> {
    match machine {
        "x86_64" | "amd64" => Some(("k3s", "sha256sum-amd64.txt")),
        "aarch64" | "arm64" => Some(("k3s-arm64", "sha256sum-arm64.txt")),
        "s390x" => Some(("k3s-s390x", "sha256sum-s390x.txt")),
        _ => machine.starts_with("arm").then_some(("k3s-armhf", "sha256sum-arm.txt")),
    }
}

fn checksum_in<'a>(list: &'a str, asset: &str) -> Option<&'a str> {
    let mut entries = list.lines().filter_map(|line| line.split_once(char::is_whitespace));
    let (checksum, _) = entries.find(|(_, name)| name.trim() == asset)?;
    (checksum.len() == 64 && checksum.chars().all(|digit| digit.is_ascii_hexdigit())).then_some(checksum)
}

impl Layout {
    fn release_assets(&self) -> Result<(&'static str, &'static str), Failure> {
        let machine = &self.found.identity.machine;
        assets(machine).ok_or_else(|| Failure::invalid(format!("k3s has no release for the CPU {machine}")))
    }

    fn release_request(&self, asset: &str) -> HttpRequest {
        let (installer, tag) = (&self.wanted.installer, self.wanted.version.to_string().replace('+', "%2B"));
        let request = HttpRequest::get(format!("{}/{tag}/{asset}", installer.releases_url), PATIENCE);
        HttpRequest { environment: installer.environment.clone(), ..request }
    }

    pub fn binary_request(&self) -> Result<HttpRequest, Failure> {
        Ok(self.release_request(self.release_assets()?.0))
    }

    /// Asked from the node, which may reach a mirror that the controller cannot.
    pub async fn release_checksum(&self) -> Result<String, Failure> {
        let (binary, list) = self.release_assets()?;
        let request = self.release_request(list);
        let (version, url) = (&self.wanted.version, request.url.clone());
        let response = self.found.host.http(request).await?;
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
    fn the_binarys_own_line_is_taken() {
        let [images, binary] = ["a", "b"].map(|digit| digit.repeat(64));
        let list = format!("{images}  k3s-airgap-images-amd64.tar\r\n{binary}  k3s\r\n");
        assert_eq!(checksum_in(&list, "k3s"), Some(binary.as_str()));
        assert_eq!(checksum_in(&list, "k3s-arm64"), None);
        assert_eq!(checksum_in("<html> k3s", "k3s"), None);
    }
}
