//! The subsets of facts, and which of them a `gather_subset` asks for.

use std::collections::BTreeSet;

use crate::source::Diagnostic;
use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subset {
    Apparmor,
    Capabilities,
    Chroot,
    CommandLine,
    DateTime,
    Distribution,
    Dns,
    Environment,
    FibreChannel,
    Fips,
    Hardware,
    HostKeys,
    Iscsi,
    Load,
    Local,
    Lsb,
    Network,
    Nvme,
    PackageManager,
    Platform,
    Python,
    Selinux,
    ServiceManager,
    Systemd,
    User,
    Virtual,
}

use Subset::*;

/// Each subset's own name, then those of the facts that also select it.
const MINIMAL: &[(Subset, &str)] = &[
    (Apparmor, "apparmor"),
    (Capabilities, "caps system_capabilities system_capabilities_enforced"),
    (CommandLine, "cmdline"),
    (DateTime, "date_time"),
    (Distribution, "distribution distribution_major_version distribution_release distribution_version os_family"),
    (Dns, "dns"),
    (Environment, "env"),
    (Fips, "fips"),
    (Local, "local"),
    (Lsb, "lsb"),
    (PackageManager, "pkg_mgr"),
    (Platform, "platform architecture kernel kernel_version machine machine_id python_version system"),
    (Python, "python"),
    (Selinux, "selinux"),
    (ServiceManager, "service_mgr"),
    (
        HostKeys,
        "ssh_pub_keys ssh_host_pub_keys ssh_host_key_dsa_public ssh_host_key_ecdsa_public \
         ssh_host_key_ed25519_public ssh_host_key_rsa_public",
    ),
    (
        User,
        "user effective_group_ids effective_user_id real_user_id user_dir user_gecos user_gid user_id user_shell user_uid",
    ),
];

const FURTHER: &[(Subset, &str)] = &[
    (Chroot, "chroot is_chroot"),
    (FibreChannel, "fibre_channel_wwn"),
    (Hardware, "hardware devices mounts processor processor_cores processor_count"),
    (Iscsi, "iscsi"),
    (Load, "loadavg"),
    (Network, "network all_ipv4_addresses all_ipv6_addresses default_ipv4 default_ipv6 interfaces"),
    (Nvme, "nvme"),
    (Systemd, "systemd"),
    (Virtual, "virtual virtualization_role virtualization_tech_guest virtualization_tech_host virtualization_type"),
];

/// Ansible's subsets that Quorate does not gather. They may be left out; asking for one needs Ansible.
const MISSING: &[&str] = &["facter", "ohai"];

pub fn names_a_missing_one(words: &Value) -> bool {
    words.as_list().unwrap_or_default().iter().any(|word| MISSING.contains(&word.to_string().trim()))
}

pub fn select(words: &[String]) -> Result<BTreeSet<Subset>, Diagnostic> {
    let all_of = |table: &'static [(Subset, &str)]| table.iter().map(|(subset, _)| *subset);
    let table = || MINIMAL.iter().chain(FURTHER);
    let (mut chosen, mut named, mut excluded) = (BTreeSet::from_iter(all_of(MINIMAL)), Vec::new(), Vec::new());
    for word in words.iter().map(|word| word.trim()) {
        match (word, word.strip_prefix('!')) {
            ("min", _) => {}
            ("all", _) => chosen.extend(all_of(FURTHER)),
            (_, Some("min")) => excluded.extend(all_of(MINIMAL)),
            (_, Some("all")) => excluded.extend(all_of(FURTHER)),
            (_, Some(name)) => {
                excluded.extend(
                    table().filter(|(_, names)| names.split(' ').next() == Some(name)).map(|(subset, _)| subset),
                );
            }
            _ => match table().find(|(_, names)| names.split(' ').any(|name| name == word)) {
                Some((subset, _)) => named.push(*subset),
                None => {
                    let known = table().flat_map(|(_, names)| names.split(' '));
                    return Err(Diagnostic::new(format!("Bad subset '{word}' in gather_subset")).suggest(word, known));
                }
            },
        }
    }
    chosen.retain(|subset| !excluded.contains(subset));
    chosen.extend(named);
    let needed: Vec<Subset> = chosen.iter().flat_map(|subset| needs(*subset)).copied().collect();
    chosen.extend(needed);
    Ok(chosen)
}

/// Ansible returns these too, and playbooks rely on it.
fn needs(subset: Subset) -> &'static [Subset] {
    match subset {
        Network | ServiceManager => &[Platform, Distribution],
        Hardware => &[Platform],
        PackageManager => &[Distribution],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(words: &str) -> Result<BTreeSet<Subset>, Diagnostic> {
        select(&words.split(',').map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn selects_as_ansible_does() {
        let minimal = chosen("min").unwrap();
        assert_eq!(minimal.len(), MINIMAL.len());
        assert_eq!(chosen("!hardware").unwrap(), minimal);
        assert_eq!(chosen("!all,!facter").unwrap(), minimal);
        assert_eq!(chosen("all,!mounts").unwrap().len(), MINIMAL.len() + FURTHER.len());
        assert!(!chosen("all,!hardware").unwrap().contains(&Hardware));
        assert_eq!(chosen("!min").unwrap(), [].into());
        assert_eq!(chosen("!all,!min,mounts").unwrap(), [Hardware, Platform].into());
        assert_eq!(chosen("!all,!min,network").unwrap(), [Network, Platform, Distribution].into());
        assert!(chosen("netwrk").unwrap_err().to_string().contains("network"));
        assert!(names_a_missing_one(&vec!["min", "ohai"].into()) && !names_a_missing_one(&vec!["!ohai"].into()));
    }
}
