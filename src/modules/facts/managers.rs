//! What installs packages and what runs services.

use super::{Gathered, Survey, distribution, unless_refused};
use crate::host::HostError;
use crate::map;
use crate::value::{Map, Value};

const PACKAGE_MANAGERS: &[(&str, &str)] = &[
    ("/usr/bin/dnf", "dnf"),
    ("/usr/bin/microdnf", "dnf"),
    ("/usr/bin/zypper", "zypper"),
    ("/usr/bin/pacman", "pacman"),
    ("/sbin/apk", "apk"),
    ("/usr/bin/apt-get", "apt"),
    ("/usr/bin/yum", "yum"),
    ("/usr/bin/emerge", "portage"),
    ("/usr/bin/xbps-install", "xbps"),
    ("/bin/opkg", "opkg"),
];

pub async fn package_manager(survey: &Survey<'_>) -> Result<&'static str, HostError> {
    let (distribution, installed, dnf, is_image) = tokio::try_join!(
        distribution::gather(survey),
        survey.first(PACKAGE_MANAGERS),
        async { unless_refused(survey.host.resolve("/usr/bin/dnf").await) },
        survey.exists("/run/ostree-booted"),
    )?;
    // A foreign manager may be installed as a mere tool, so the family comes first.
    Ok(match distribution.get("os_family").and_then(Value::as_str) {
        Some("Debian") => "apt",
        Some("Suse") => "zypper",
        Some("Archlinux") => "pacman",
        Some("RedHat") if is_image => "atomic_container",
        _ if dnf.is_some_and(|path| path.ends_with("dnf5")) => "dnf5",
        _ => installed.unwrap_or("unknown"),
    })
}

pub async fn service_manager(survey: &Survey<'_>) -> Result<String, HostError> {
    const SIGNS: &[(&str, &str)] = &[("/run/systemd/system", "systemd"), ("/sbin/openrc", "openrc")];
    let (first_process, sign, init, has_scripts) = tokio::try_join!(
        survey.text("/proc/1/comm"),
        survey.first(SIGNS),
        async { unless_refused(survey.host.resolve("/sbin/init").await) },
        survey.exists("/etc/init.d"),
    )?;
    let installed = sign.or(init.is_some_and(|path| path.ends_with("systemd")).then_some("systemd"));
    let name = match first_process.as_str() {
        "openrc-init" => "openrc",
        "procd" => "openwrt_init",
        "runit-init" => "runit",
        // These names say nothing; a shell is the first process of many a container.
        name if name.is_empty() || name == "init" || name.ends_with("sh") => {
            installed.unwrap_or(if has_scripts { "sysvinit" } else { "service" })
        }
        name => name,
    };
    Ok(name.to_owned())
}

pub async fn systemd(survey: &Survey<'_>) -> Gathered {
    let (running, said) =
        tokio::try_join!(survey.exists("/run/systemd/system"), survey.output(&["systemctl", "--version"]))?;
    let facts = said.filter(|_| running).and_then(|said| {
        let version: i64 = said.split_whitespace().nth(1)?.parse().ok()?;
        Some(map! { "systemd" => map! { "version" => version, "features" => said.lines().nth(1) } })
    });
    Ok(facts.unwrap_or_else(Map::new))
}
