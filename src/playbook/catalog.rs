//! The names that an Ansible installation answers to. They tell a module that Quorate lacks,
//! which fails only the task that reaches it, from a misspelt one, which stops the load.

const BUILT_IN: &str = "add_host apt apt_key apt_repository assemble assert async_status blockinfile command copy \
    cron deb822_repository debconf debug dnf dnf5 dpkg_selections expect fail fetch file find gather_facts get_url \
    getent git group group_by hostname import_role import_tasks include_role include_tasks include_vars iptables \
    known_hosts lineinfile meta mount_facts package package_facts pause ping pip raw reboot replace rpm_key script \
    service service_facts set_fact set_stats setup shell slurp stat subversion systemd systemd_service sysvinit \
    tempfile template unarchive uri user validate_argument_spec wait_for wait_for_connection yum yum_repository";

/// Short names that lead into a collection.
const REDIRECTED: &str = "acl aerospike_migrations airbrake_deployment ali_instance ali_instance_info alternatives \
    apache2_mod_proxy apache2_module apk apt_repo apt_rpm archive at authorized_key awall beadm bigpanda bower bundler \
    bzr campfire capabilities certificate_complete_chain circonus_annotation cli_command cli_config \
    cloud_init_data_facts cloudflare_dns cloudformation cloudfront_distribution cloudfront_invalidation \
    cloudfront_origin_access_identity cloudtrail cobbler_sync cobbler_system composer consul cpanm cronvar crypttab \
    cyberark_authentication cyberark_user data_pipeline datadog_event datadog_monitor dconf deploy_helper \
    django_manage dms_endpoint dms_replication_subnet_group dnsimple dnsmadeeasy dynamodb_table dynamodb_ttl \
    easy_install ec2 efs efs_info ejabberd_user elasticache emc_vnx_sg_member etcd3 facter filesystem firewalld \
    gconftool2 gem get_certificate git_config grafana_dashboard grafana_datasource grafana_plugin grove gunicorn \
    haproxy helm heroku_collaborator hg homebrew honeybadger_deployment hpilo_boot hpilo_info hponcfg htpasswd \
    icinga2_feature icinga2_host imc_rest imgadm infinity ini_file installp interfaces_file intersight_info \
    intersight_rest_api ip_netns ipify_facts ipinfoio_facts ipmi_boot ipmi_power ipwcli_dns irc iso_extract jabber \
    java_cert java_keystore jboss jira k8s kernel_blacklist kibana_plugin kinesis_stream lambda launchd layman lbu \
    librato_annotation lightsail listen_ports_facts locale_gen logentries logentries_msg logstash_plugin luks_device \
    lvg lvol lxca_cmms lxca_nodes macports mail make mas matrix mattermost maven_artifact mksysb modprobe monit mount \
    mqtt mssql_db nagios net_get net_ping net_put netconf_config netconf_get netconf_rpc netcup_dns \
    newrelic_deployment nexmo nginx_status_info nictagadm nmcli nosh npm nsupdate office_365_connector_card ohai \
    omapi_host ome_device_info onepassword_info online_server_info online_user_info open_iscsi openbsd_pkg \
    opendj_backendprop openwrt_init opkg osx_defaults ovh_ip_failover ovh_ip_loadbalancing_backend ovh_monthly_billing \
    pacemaker_cluster pacman pagerduty pagerduty_alert pam_limits pamd parted patch pear pids pingdom pip_package_info \
    pkg5 pkg5_publisher pkgin pkgng pkgutil portage portinstall proxmox psexec pubnub_blocks pulp_repo puppet pushover \
    python_requirements_info read_csv redfish_command redfish_config redfish_info redhat_subscription redis redshift \
    redshift_cross_region_snapshots redshift_info redshift_subnet_group restconf_config restconf_get rhevm riak \
    rocketchat rollbar_deployment route53 rundeck_acl_policy rundeck_project runit say seboolean sefcontext selinux \
    selogin sendgrid seport serverless sl_vm slack slackpkg smartos_image_info snap snmp_facts sns sns_topic \
    solaris_zone sorcery spectrum_device sqs_queue ss_3par_cpg stacki_host statusio_maintenance sts_assume_role \
    sts_session_token supervisorctl svc svr4pkg swdepot swupd synchronize sysctl syslogger syspatch taiga_issue \
    telegram telnet terraform timezone twilio ufw uptimerobot urpmi vdo vexata_eg vexata_volume virt vmadm \
    vsphere_copy vsphere_file wakeonlan xattr xbps xfconf xfs_quota xml yarn zfs znode zypper";

/// Whole families of short names that do.
const FAMILIES: &str = "aci_ acme_ aix_ aws_ azure_rm_ bigip_ bigiq_ bitbucket_ cloudformation_ cloudwatch consul_ cp_ \
    cpm_ cs_ digital_ocean docker_ ec2_ ecs_ elasticache_ elasticsearch_ elb_ eos_ flatpak fortios_ gcp_ github_ \
    gitlab_ hcloud_ helm_ homebrew_ hwc_ iam_ ibm_ idrac_ infini_ influxdb_ ios_ iosxr_ ipa_ jenkins_ junos_ k8s_ \
    keycloak_ lambda_ ldap_ linode lxc_ lxd_ manageiq_ memset_ meraki_ mongodb_ mso_ mysql_ na_ netapp_ netbox_ nios_ \
    nxos_ one_ oneview_ openssh_ openssl_ os_ ovirt_ packet_ podman_ postgresql_ proxmox_ proxysql_ purefa_ purefb_ \
    rabbitmq_ rds_ rhsm_ route53_ s3_ scaleway_ selinux_ sensu_ ucs_ udm_ utm_ vcenter_ vertica_ virt_ vmware_ vultr_ \
    vyos_ win_ x509_ xenserver_ zabbix_ zfs_ zpool_ zypper_";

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
    match crate::collections::split(name) {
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
    lists(REDIRECTED_LOOKUPS, name) || crate::collections::split(short(name)).is_some()
}

pub fn suggestions() -> impl Iterator<Item = &'static str> {
    BUILT_IN.split(' ').chain(REDIRECTED.split(' '))
}
