//! The names that an Ansible installation answers to. They tell a module that Quorate lacks,
//! which fails only the task that reaches it, from a misspelt one, which stops the load.

const BUILT_IN: &str = "add_host apt apt_key apt_repository assemble assert async_status blockinfile command copy \
    cron deb822_repository debconf debug dnf dnf5 dpkg_selections expect fail fetch file find gather_facts get_url \
    getent git group group_by hostname import_role import_tasks include_role include_tasks include_vars iptables \
    known_hosts lineinfile meta mount_facts package package_facts pause ping pip raw reboot replace rpm_key script \
    service service_facts set_fact set_stats setup shell slurp stat subversion systemd systemd_service sysvinit \
    tempfile template unarchive uri user validate_argument_spec wait_for wait_for_connection yum yum_repository";

/// Short names that lead into a collection.
const REDIRECTED: &str = "acl alternatives apache2_module apk apt_repo apt_rpm archive at authorized_key bower \
    bundler bzr capabilities certificate_complete_chain cli_command cli_config cloudflare_dns cloudformation composer \
    cpanm cronvar crypttab dconf deploy_helper django_manage dnsimple easy_install ec2 facter filesystem firewalld \
    gconftool2 gem get_certificate git_config grafana_dashboard grafana_datasource grafana_plugin haproxy helm hg \
    homebrew htpasswd ini_file interfaces_file irc iso_extract java_cert java_keystore jira k8s kernel_blacklist \
    launchd layman listen_ports_facts locale_gen logstash_plugin luks_device lvg lvol macports mail make mas \
    maven_artifact modprobe monit mount mqtt nagios netconf_config nmcli npm nsupdate ohai open_iscsi openbsd_pkg opkg \
    osx_defaults pacman pam_limits pamd parted patch pear pids pip_package_info pkg5 pkgin pkgng pkgutil portage \
    portinstall proxmox puppet read_csv redhat_subscription redis route53 runit say seboolean sefcontext selinux \
    selogin seport slack slackpkg snap supervisorctl svc svr4pkg swupd synchronize sysctl syslogger telegram terraform \
    timezone twilio ufw urpmi vdo virt xattr xbps xfconf xfs_quota xml yarn zfs zypper";

/// Whole families of short names that do.
const FAMILIES: &str = "acme_ aws_ azure_rm_ bigip_ cloudformation_ cloudwatch consul_ cs_ digital_ocean docker_ ec2_ \
    ecs_ elasticsearch_ elb_ eos_ flatpak gcp_ github_ gitlab_ hcloud_ helm_ homebrew_ iam_ influxdb_ ios_ iosxr_ ipa_ \
    jenkins_ junos_ k8s_ keycloak_ ldap_ linode lxc_ lxd_ mongodb_ mysql_ nxos_ openssh_ openssl_ os_ ovirt_ podman_ \
    postgresql_ proxmox_ proxysql_ rabbitmq_ rds_ rhsm_ route53_ s3_ scaleway_ selinux_ sensu_ virt_ vmware_ vultr_ \
    vyos_ win_ x509_ zabbix_ zfs_ zpool_ zypper_";

/// The namespaces of the collections that come with the `ansible` package.
const NAMESPACES: &str = "amazon ansible arista azure check_point chocolatey cisco cloudscale_ch community containers \
    cyberark dellemc f5networks fortinet google grafana graphiant hetzner hitachivantara ibm ieisystem infinidat \
    infoblox inspur kaytus kubernetes kubevirt lowlydba microsoft netapp netapp_eseries netbox ngine_io openstack \
    ovirt pcg purestorage ravendb splunk telekom_mms theforeman vmware vultr vyos wti";

const REDIRECTED_LOOKUPS: &str = "cartesian consul_kv dig etcd filetree flattened hashi_vault passwordstore redis";

fn lists(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| word == name)
}

pub fn short(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.").or(name.strip_prefix("ansible.legacy.")).unwrap_or(name)
}

pub fn is_known(name: &str) -> bool {
    let name = short(name);
    match super::collections::split(name) {
        Some((collection, _)) => is_bundled(collection),
        None => {
            lists(BUILT_IN, name) || lists(REDIRECTED, name) || FAMILIES.split(' ').any(|start| name.starts_with(start))
        }
    }
}

pub fn is_bundled(collection: &str) -> bool {
    !matches!(collection, "ansible.builtin" | "ansible.legacy")
        && collection.split_once('.').is_some_and(|(namespace, _)| lists(NAMESPACES, namespace))
}

pub fn is_foreign_lookup(name: &str) -> bool {
    lists(REDIRECTED_LOOKUPS, name) || super::collections::split(short(name)).is_some()
}

pub fn suggestions() -> impl Iterator<Item = &'static str> {
    BUILT_IN.split(' ').chain(REDIRECTED.split(' '))
}
