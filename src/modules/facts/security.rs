//! Security modules, capabilities and host keys.

use futures_util::future::try_join_all;

use super::{Gathered, Survey, field};
use crate::map;
use crate::value::{Map, Value};

pub async fn apparmor(survey: &Survey<'_>) -> Gathered {
    let status = if survey.exists("/sys/kernel/security/apparmor").await? { "enabled" } else { "disabled" };
    Ok(map! { "apparmor" => map! { "status" => status } })
}

pub async fn selinux(survey: &Survey<'_>) -> Gathered {
    let (enforce, version, config) = tokio::try_join!(
        survey.file("/sys/fs/selinux/enforce"),
        survey.text("/sys/fs/selinux/policyvers"),
        survey.file("/etc/selinux/config"),
    )?;
    let selinux = match enforce.zip(config) {
        None => map! { "status" => "disabled" },
        Some((enforce, config)) => map! {
            "status" => "enabled",
            "mode" => if enforce == "1" { "enforcing" } else { "permissive" },
            "config_mode" => field(&config, '=', "SELINUX").unwrap_or("unknown"),
            "type" => field(&config, '=', "SELINUXTYPE").unwrap_or("unknown"),
            "policyvers" => version.parse().map_or("unknown".into(), Value::Int),
        },
    };
    // Playbooks ask this to learn whether `selinux` can be trusted. Here that needs no Python.
    Ok(map! { "selinux" => selinux, "selinux_python_present" => true })
}

pub async fn fips(survey: &Survey<'_>) -> Gathered {
    Ok(map! { "fips" => survey.text("/proc/sys/crypto/fips_enabled").await? == "1" })
}

pub async fn capabilities(survey: &Survey<'_>) -> Gathered {
    let said = survey.output(&["capsh", "--print"]).await?;
    let (enforced, list): (&str, Value) = match said.as_deref().and_then(|said| field(said, ':', "Current")) {
        None => ("N/A", "N/A".into()),
        Some("=ep") => ("False", Vec::<Value>::new().into()),
        Some(current) => ("True", current.split('=').nth(1).unwrap_or_default().split(',').map(str::trim).collect()),
    };
    Ok(map! { "system_capabilities_enforced" => enforced, "system_capabilities" => list })
}

pub async fn host_keys(survey: &Survey<'_>) -> Gathered {
    const ALGORITHMS: [&str; 4] = ["dsa", "rsa", "ecdsa", "ed25519"];
    let files = try_join_all(ALGORITHMS.map(|name| survey.text(format!("/etc/ssh/ssh_host_{name}_key.pub")))).await?;
    let mut facts = Map::new();
    for (algorithm, file) in ALGORITHMS.iter().zip(&files) {
        if let [kind, key, ..] = file.split_whitespace().collect::<Vec<_>>()[..] {
            facts.insert(format!("ssh_host_key_{algorithm}_public"), key);
            facts.insert(format!("ssh_host_key_{algorithm}_public_keytype"), kind);
        }
    }
    Ok(facts)
}
