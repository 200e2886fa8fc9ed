//! Whether the host is a container, a virtual machine, or the host of some.

use super::{Gathered, Survey, unless_refused};
use crate::map;
use crate::value::Value;

/// Text in the product name or the vendor, and the technology that it gives away.
const FIRMWARE_SIGNS: &[(&str, &str)] = &[
    ("oVirt", "oVirt"),
    ("RHEV Hypervisor", "RHEV"),
    ("VMware", "VMware"),
    ("OpenStack", "openstack"),
    ("KubeVirt", "KubeVirt"),
    ("Xen", "xen"),
    ("innotek GmbH", "virtualbox"),
    ("Virtual Machine|Microsoft Corporation", "VirtualPC"),
    ("Parallels", "parallels"),
    ("KVM", "kvm"),
    ("Bochs", "kvm"),
    ("QEMU", "kvm"),
    ("Amazon EC2", "kvm"),
    ("DigitalOcean", "kvm"),
    ("Google Compute Engine", "kvm"),
    ("vServer|Hetzner", "kvm"),
    ("Scaleway", "kvm"),
    ("Nutanix", "kvm"),
];

#[derive(Default)]
struct Signs {
    first_cgroup: String,
    first_environment: String,
    has_docker_file: bool,
    systemd_container: String,
    /// The product name, a bar and the vendor.
    firmware: String,
    xen_capabilities: Option<String>,
    modules: String,
}

pub async fn gather(survey: &Survey<'_>) -> Gathered {
    let (
        first_cgroup,
        first_environment,
        has_docker_file,
        systemd_container,
        product,
        vendor,
        xen_capabilities,
        modules,
    ) = tokio::try_join!(
        survey.text("/proc/1/cgroup"),
        survey.text("/proc/1/environ"),
        survey.exists("/.dockerenv"),
        survey.text("/run/systemd/container"),
        survey.text("/sys/devices/virtual/dmi/id/product_name"),
        survey.text("/sys/devices/virtual/dmi/id/sys_vendor"),
        survey.file("/proc/xen/capabilities"),
        survey.text("/proc/modules"),
    )?;
    let firmware = format!("{product}|{vendor}");
    let signs = Signs {
        first_cgroup,
        first_environment,
        has_docker_file,
        systemd_container,
        firmware,
        xen_capabilities,
        modules,
    };
    let (guest, host) = (signs.guest_of(), signs.host_of());
    let (kind, role) = match (guest.first(), host.first()) {
        (Some(kind), _) => (*kind, "guest"),
        (None, Some(kind)) => (*kind, "host"),
        (None, None) => ("NA", "NA"),
    };
    Ok(map! {
        "virtualization_type" => kind,
        "virtualization_role" => role,
        "virtualization_tech_guest" => Value::from(guest),
        "virtualization_tech_host" => Value::from(host),
    })
}

impl Signs {
    /// The innermost first.
    fn guest_of(&self) -> Vec<&str> {
        let declared = self.first_environment.split('\0').find_map(|entry| entry.strip_prefix("container="));
        let containers = [
            self.first_cgroup.contains("/docker").then_some("docker"),
            self.first_cgroup.contains("/lxc/").then_some("lxc"),
            declared.map(|name| if matches!(name, "lxc" | "podman") { name } else { "container" }),
            self.has_docker_file.then_some("docker"),
            Some(self.systemd_container.as_str()).filter(|name| !name.is_empty()),
        ];
        let mut found: Vec<&str> = containers.into_iter().flatten().collect();
        found.extend((!found.is_empty()).then_some("container"));
        found.extend(self.xen_capabilities.as_ref().filter(|text| !text.contains("control_d")).map(|_| "xen"));
        found.extend(FIRMWARE_SIGNS.iter().find(|(sign, _)| self.firmware.contains(sign)).map(|(_, kind)| *kind));
        indexmap::IndexSet::<&str>::from_iter(found).into_iter().collect()
    }

    fn host_of(&self) -> Vec<&str> {
        let is_loaded = |name: &str| self.modules.lines().any(|line| line.split(' ').next() == Some(name));
        let controls_xen = self.xen_capabilities.as_ref().is_some_and(|text| text.contains("control_d"));
        let signs = [(controls_xen, "xen"), (is_loaded("kvm"), "kvm"), (is_loaded("vboxdrv"), "virtualbox")];
        signs.into_iter().filter_map(|(present, kind)| present.then_some(kind)).collect()
    }
}

pub async fn chroot(survey: &Survey<'_>) -> Gathered {
    let root = async |path| unless_refused(survey.host.stat(path).await).map(Option::flatten);
    let (ours, first) = tokio::try_join!(root("/"), root("/proc/1/root/."))?;
    let differs = ours.zip(first).is_some_and(|(ours, first)| (ours.device, ours.inode) != (first.device, first.inode));
    Ok(map! { "is_chroot" => differs })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_comes_before_the_machine_that_it_runs_on() {
        let signs = Signs { has_docker_file: true, firmware: "Standard PC|QEMU".into(), ..Signs::default() };
        assert_eq!(signs.guest_of(), ["docker", "container", "kvm"]);
        let metal =
            Signs { modules: "kvm_intel 1 0\nkvm 2 1".into(), firmware: "R640|Dell".into(), ..Signs::default() };
        assert_eq!((metal.guest_of(), metal.host_of()), (vec![], vec!["kvm"]));
    }
}
