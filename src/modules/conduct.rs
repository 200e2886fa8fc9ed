//! What look-ahead may assume of each module. The lists stand together so that they can be audited,
//! and a module that is on neither is taken to change anything.

use super::Module;

/// They change no host, never wait, and run no code of the user's without saying so.
const INERT: &[&str] = &[
    "ansible.builtin.add_host",
    "ansible.builtin.assert",
    "ansible.builtin.debug",
    "ansible.builtin.fail",
    "ansible.builtin.gather_facts",
    "ansible.builtin.group_by",
    "ansible.builtin.include_vars",
    "ansible.builtin.set_fact",
    "ansible.builtin.set_stats",
    "ansible.builtin.setup",
    "ansible.builtin.slurp",
    "ansible.builtin.validate_argument_spec",
];

/// They act only through their `Call`, never wait unless they have written, and mostly find nothing to do.
const FORESEEABLE: &[&str] = &[
    "ansible.builtin.apt",
    "ansible.builtin.apt_repository",
    "ansible.builtin.blockinfile",
    "ansible.builtin.command",
    "ansible.builtin.copy",
    "ansible.builtin.cron",
    "ansible.builtin.deb822_repository",
    "ansible.builtin.debconf",
    "ansible.builtin.dnf",
    "ansible.builtin.dpkg_selections",
    "ansible.builtin.file",
    "ansible.builtin.getent",
    "ansible.builtin.group",
    "ansible.builtin.hostname",
    "ansible.builtin.known_hosts",
    "ansible.builtin.lineinfile",
    "ansible.builtin.package",
    "ansible.builtin.package_facts",
    "ansible.builtin.ping",
    "ansible.builtin.replace",
    "ansible.builtin.service",
    "ansible.builtin.shell",
    "ansible.builtin.stat",
    "ansible.builtin.systemd_service",
    "ansible.builtin.template",
    "ansible.builtin.user",
    "ansible.builtin.yum_repository",
    "ansible.posix.authorized_key",
    "ansible.posix.mount",
    "ansible.posix.sysctl",
    "community.general.alternatives",
    "community.general.ini_file",
    "community.general.modprobe",
    "community.general.timezone",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conduct {
    /// Reads in its turn, and leaves early answers as they are.
    Inert,
    /// May be rehearsed, and may be given early answers.
    Foreseeable,
    /// Outdates every early answer.
    Disturbing,
}

impl Module {
    pub fn conduct(&self) -> Conduct {
        match (INERT.contains(&self.name), FORESEEABLE.contains(&self.name)) {
            (true, _) => Conduct::Inert,
            (_, true) => Conduct::Foreseeable,
            _ => Conduct::Disturbing,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_listed_module_exists() {
        for name in super::INERT.iter().chain(super::FORESEEABLE) {
            assert_eq!(crate::modules::find(name).map(|module| module.name), Some(*name));
        }
    }
}
