//! Which Linux it is, under the names that Ansible gives them.

use super::{Gathered, Survey, field};
use crate::map;
use crate::value::Map;

/// The `ID` of os-release, then `distribution`, `os_family` and `distribution_file_variety`.
const KNOWN: &[[&str; 4]] = &[
    ["almalinux", "AlmaLinux", "RedHat", "RedHat"],
    ["alpine", "Alpine", "Alpine", "Alpine"],
    ["amzn", "Amazon", "RedHat", "Amazon"],
    ["arch", "Archlinux", "Archlinux", "Archlinux"],
    ["archarm", "Archlinux", "Archlinux", "Archlinux"],
    ["centos", "CentOS", "RedHat", "RedHat"],
    ["debian", "Debian", "Debian", "Debian"],
    ["devuan", "Devuan", "Debian", "Debian"],
    ["fedora", "Fedora", "RedHat", "RedHat"],
    ["flatcar", "Flatcar", "Flatcar", "Flatcar"],
    ["gentoo", "Gentoo", "Gentoo", "NA"],
    ["kali", "Kali", "Debian", "Debian"],
    ["linuxmint", "Linux Mint", "Debian", "Debian"],
    ["manjaro", "Archlinux", "Archlinux", "Archlinux"],
    ["ol", "OracleLinux", "RedHat", "OracleLinux"],
    ["openEuler", "openEuler", "RedHat", "NA"],
    ["opensuse-leap", "openSUSE Leap", "Suse", "SUSE"],
    ["opensuse-microos", "openSUSE MicroOS", "Suse", "SUSE"],
    ["opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse", "SUSE"],
    ["raspbian", "Debian", "Debian", "Debian"],
    ["rhel", "RedHat", "RedHat", "RedHat"],
    ["rocky", "Rocky", "RedHat", "RedHat"],
    ["sl-micro", "SL-Micro", "Suse", "SUSE"],
    ["sles", "SLES", "Suse", "SUSE"],
    ["sles_sap", "SLES_SAP", "Suse", "SUSE"],
    ["suse", "SUSE", "Suse", "SUSE"],
    ["ubuntu", "Ubuntu", "Debian", "Debian"],
];

pub async fn gather(survey: &Survey<'_>) -> Gathered {
    let (own, packaged, debian, centos, identity) = tokio::try_join!(
        survey.file("/etc/os-release"),
        survey.file("/usr/lib/os-release"),
        survey.text("/etc/debian_version"),
        survey.text("/etc/centos-release"),
        survey.host.identity(),
    )?;
    let os_release = own.or(packaged).unwrap_or_else(|| format!("NAME={}", identity.system));
    Ok(describe(&os_release, &debian, &centos))
}

fn describe(os_release: &str, debian_version: &str, centos_release: &str) -> Map {
    let get = |key| field(os_release, '=', key).filter(|value| !value.is_empty());
    let known = |id: &str| KNOWN.iter().find(|[known, ..]| *known == id);
    let id = get("ID").unwrap_or_default();
    let own_name = get("NAME").unwrap_or("OtherLinux");
    let [name, family, variety] = match known(id) {
        Some([_, name, family, variety]) => [*name, family, variety],
        None => {
            let relative = get("ID_LIKE").unwrap_or_default().split(' ').find_map(known);
            [own_name, relative.map_or(own_name, |[_, _, family, _]| family), "NA"]
        }
    };

    // These two keep the point release out of os-release.
    let precise = match id {
        "debian" | "raspbian" => debian_version,
        "centos" => centos_release,
        _ => "",
    };
    let precise = precise.split(' ').find(|word| word.starts_with(|letter: char| letter.is_ascii_digit()));
    let precise = precise.map(|full| full.split('.').take(2).collect::<Vec<_>>().join("."));
    let unreleased = Some(debian_version).filter(|name| id == "debian" && !name.is_empty());
    let version = precise.as_deref().filter(|_| id != "raspbian").or(get("VERSION_ID")).or(unreleased).unwrap_or("NA");
    let (major, minor) = (version.split('.').next(), precise.as_deref().unwrap_or(version).split('.').nth(1));

    let bracketed = get("VERSION").and_then(|text| Some(text.split_once('(')?.1.split_once(')')?.0));
    let release = match id {
        "centos" if own_name.contains("Stream") => "Stream",
        "opensuse-leap" | "sles" | "sles_sap" | "sl-micro" => minor.unwrap_or("0"),
        "fedora" | "opensuse-tumbleweed" => "",
        _ => get("VERSION_CODENAME").or(bracketed).unwrap_or("NA"),
    };
    let mut facts = map! {
        "distribution" => name,
        "distribution_version" => version,
        "distribution_major_version" => major,
        "distribution_release" => release,
        "os_family" => family,
    };
    facts.update(&release_file(name, if release == "Stream" { "CentOS" } else { variety }));
    if let Some(minor) = minor.filter(|_| name == "Debian") {
        facts.insert("distribution_minor_version", minor);
    }
    facts
}

/// The file by which Ansible would have known the distribution.
fn release_file(name: &str, variety: &str) -> Map {
    let stem = match variety {
        "Alpine" => "alpine",
        "Archlinux" => "arch",
        "CentOS" => "centos",
        "OracleLinux" => "oracle",
        "RedHat" => "redhat",
        _ => "os",
    };
    let mut facts =
        map! { "distribution_file_path" => format!("/etc/{stem}-release"), "distribution_file_variety" => variety };
    if variety != "Archlinux" {
        facts.insert("distribution_file_parsed", true);
    }
    match name {
        "RedHat" => facts.insert("distribution_file_search_string", "Red Hat"),
        "OracleLinux" => facts.insert("distribution_file_search_string", "Oracle Linux"),
        _ => {}
    }
    facts
}

pub async fn lsb(survey: &Survey<'_>) -> Gathered {
    const FIELDS: [[&str; 3]; 4] = [
        ["id", "Distributor ID", "DISTRIB_ID"],
        ["description", "Description", "DISTRIB_DESCRIPTION"],
        ["release", "Release", "DISTRIB_RELEASE"],
        ["codename", "Codename", "DISTRIB_CODENAME"],
    ];
    let (said, file) = tokio::try_join!(survey.output(&["lsb_release", "-a"]), survey.text("/etc/lsb-release"))?;
    let said = said.unwrap_or_default();
    let found = FIELDS.map(|[name, label, key]| Some((name, field(&said, ':', label).or(field(&file, '=', key))?)));
    let mut lsb: Map = found.into_iter().flatten().collect();
    if let Some(release) = lsb.get("release").map(ToString::to_string) {
        lsb.insert("major_release", release.split('.').next());
    }
    Ok(map! { "lsb" => lsb })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_versions_and_families() {
        const SHOWN: [&str; 5] =
            ["distribution", "os_family", "distribution_version", "distribution_major_version", "distribution_release"];
        for (os_release, other, expected) in [
            ("ID=debian;VERSION_ID=\"12\";VERSION_CODENAME=bookworm", "12.15", "Debian|Debian|12.15|12|bookworm"),
            ("ID=debian;VERSION_CODENAME=forky", "forky/sid", "Debian|Debian|forky/sid|forky/sid|forky"),
            ("ID=ubuntu;VERSION_ID=\"24.04\";VERSION_CODENAME=noble", "13.0", "Ubuntu|Debian|24.04|24|noble"),
            ("ID=\"rocky\";VERSION_ID=\"9.4\";VERSION=\"9.4 (Blue Onyx)\"", "", "Rocky|RedHat|9.4|9|Blue Onyx"),
            (
                "ID=centos;VERSION_ID=7;VERSION=\"7 (Core)\"",
                "CentOS Linux release 7.9.2009 (Core)",
                "CentOS|RedHat|7.9|7|Core",
            ),
            ("NAME=\"CentOS Stream\";ID=centos;VERSION_ID=9", "CentOS Stream release 9", "CentOS|RedHat|9|9|Stream"),
            ("ID=opensuse-leap;VERSION_ID=15.6", "", "openSUSE Leap|Suse|15.6|15|6"),
            ("ID=alpine;VERSION_ID=3.20.1", "", "Alpine|Alpine|3.20.1|3|NA"),
            ("NAME=\"Pop!_OS\";ID=pop;ID_LIKE=\"ubuntu debian\";VERSION_ID=22.04", "", "Pop!_OS|Debian|22.04|22|NA"),
            ("", "", "OtherLinux|OtherLinux|NA|NA|NA"),
        ] {
            let facts = describe(&os_release.replace(';', "\n"), other, other);
            assert_eq!(SHOWN.map(|name| facts.get(name).unwrap().to_string()).join("|"), expected);
        }
    }
}
