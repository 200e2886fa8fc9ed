//! Every native module, one line each.

use super::Module;

#[rustfmt::skip]
static MODULES: &[&Module] = &[
    // Control
    &super::control::add_host::MODULE,
    &super::control::assert::MODULE,
    &super::control::async_status::MODULE,
    &super::control::debug::MODULE,
    &super::control::fail::MODULE,
    &super::control::group_by::MODULE,
    &super::control::include_vars::MODULE,
    &super::control::pause::MODULE,
    &super::control::set_fact::MODULE,
    &super::control::set_stats::MODULE,
    &super::control::validate_argument_spec::MODULE,

    // Files
    &super::files::assemble::MODULE,
    &super::files::blockinfile::MODULE,
    &super::files::copy::MODULE,
    &super::files::fetch::MODULE,
    &super::files::file::MODULE,
    &super::files::find::MODULE,
    &super::files::ini_file::MODULE,
    &super::files::lineinfile::MODULE,
    &super::files::replace::MODULE,
    &super::files::slurp::MODULE,
    &super::files::stat::MODULE,
    &super::files::tempfile::MODULE,
    &super::files::template::MODULE,
    &super::files::unarchive::MODULE,

    // Processes and the network
    &super::process::command::COMMAND,
    &super::process::command::SHELL,
    &super::process::ping::PING,
    &super::process::raw::RAW,
    &super::process::reboot::REBOOT,
    &super::process::reconnect::WAIT_FOR_CONNECTION,
    &super::process::script::SCRIPT,
    &super::network::get_url::GET_URL,
    &super::network::uri::URI,
    &super::network::wait_for::WAIT_FOR,

    // Facts and services
    &super::facts::gather_facts::MODULE,
    &super::facts::setup::SETUP,
    &super::service::facts::SERVICE_FACTS,
    &super::service::generic::SERVICE,
    &super::service::systemd::SYSTEMD_SERVICE,

    // System
    &super::system::alternatives::MODULE,
    &super::system::apt::MODULE,
    &super::system::apt_key::MODULE,
    &super::system::apt_repository::MODULE,
    &super::system::authorized_key::MODULE,
    &super::system::cron::MODULE,
    &super::system::deb822_repository::MODULE,
    &super::system::debconf::MODULE,
    &super::system::dnf::MODULE,
    &super::system::dpkg_selections::MODULE,
    &super::system::firewalld::MODULE,
    &super::system::getent::MODULE,
    &super::system::git::MODULE,
    &super::system::group::MODULE,
    &super::system::hostname::MODULE,
    &super::system::iptables::MODULE,
    &super::system::known_hosts::MODULE,
    &super::system::modprobe::MODULE,
    &super::system::mount::MODULE,
    &super::system::package::MODULE,
    &super::system::package_facts::MODULE,
    &super::system::pip::MODULE,
    &super::system::rpm_key::MODULE,
    &super::system::sysctl::MODULE,
    &super::system::timezone::MODULE,
    &super::system::ufw::MODULE,
    &super::system::user::MODULE,
    &super::system::yum_repository::MODULE,

];

pub fn all() -> impl Iterator<Item = &'static Module> {
    MODULES.iter().chain(crate::k3s::MODULES).copied()
}

/// Finds a module by a qualified name, or by the short one that Ansible redirects.
pub fn find(name: &str) -> Option<&'static Module> {
    let short = name.strip_prefix("ansible.legacy.").or(name.strip_prefix("ansible.builtin.")).unwrap_or(name);
    let answers_to = |qualified: &str| {
        qualified == name
            || qualified.ends_with(short)
                && !qualified.starts_with("quorate.")
                && qualified.rsplit_once('.').is_some_and(|(_, last)| last == short)
    };
    all().find(|module| answers_to(module.name) || module.aliases.iter().any(|alias| answers_to(alias)))
}
