//! The kernel, the host's names, its clock, and its Python if it has one.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::python::Python;
use super::{Gathered, Survey, unless_refused};
use crate::host::{HostError, Identity};
use crate::map;
use crate::modules::Call;
use crate::value::{Map, Value};

pub async fn gather(survey: &Survey<'_>, call: &Call<'_>) -> Gathered {
    let ((identity, fqdn), machine_id, shell, python) = tokio::try_join!(
        identity_and_fqdn(survey),
        survey.file("/etc/machine-id"),
        async { unless_refused(survey.host.read_part("/bin/sh", 0, 5).await) },
        Python::of(survey, call),
    )?;
    let python = python.map(|python| python.version.clone());
    let bits = if shell.as_deref() == Some(b"\x7fELF\x01") { "32" } else { "64" };
    let is_x86 = matches!(identity.machine.as_str(), "i386" | "i486" | "i586" | "i686");
    let mut facts = map! {
        "system" => &identity.system,
        "kernel" => &identity.release,
        "kernel_version" => &identity.version,
        "machine" => &identity.machine,
        "architecture" => if is_x86 { "i386" } else { &identity.machine },
        "userspace_bits" => bits,
        "nodename" => &identity.nodename,
        "hostname" => identity.nodename.split('.').next(),
        "domain" => fqdn.split_once('.').map_or("", |(_, domain)| domain),
        "fqdn" => &fqdn,
    };
    let userspace =
        (is_x86 || identity.machine == "x86_64").then(|| if bits == "32" { "i386" } else { "x86_64" }.into());
    for (name, value) in [("userspace_architecture", userspace), ("machine_id", machine_id), ("python_version", python)]
    {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            facts.insert(name, value);
        }
    }
    Ok(facts)
}

/// The names that the host's own address resolves back to.
pub async fn identity_and_fqdn(survey: &Survey<'_>) -> Result<(Identity, String), HostError> {
    const LOOKUP: &str = r#"read -r name </proc/sys/kernel/hostname || name=$(uname -n)
        set -- $(getent ahosts "$name"); [ -n "$1" ] && exec getent hosts "$1""#;
    let (identity, entry) = tokio::try_join!(survey.host.identity(), survey.output(&["/bin/sh", "-c", LOOKUP]))?;
    let fqdn = qualified_name(&entry.unwrap_or_default()).unwrap_or(&identity.nodename).to_owned();
    Ok((identity, fqdn))
}

fn qualified_name(hosts_entry: &str) -> Option<&str> {
    hosts_entry.lines().next()?.split_whitespace().skip(1).min_by_key(|name| !name.contains('.'))
}

pub async fn command_line(survey: &Survey<'_>) -> Gathered {
    Ok(kernel_arguments(&survey.text("/proc/cmdline").await?))
}

/// Of a repeated argument, `cmdline` keeps the last value and `proc_cmdline` all.
fn kernel_arguments(line: &str) -> Map {
    let (mut last, mut all) = (Map::new(), Map::new());
    let mut quoted = false;
    let words = line.split(|letter| {
        quoted ^= letter == '"';
        letter == ' ' && !quoted
    });
    for word in words.filter(|word| !word.is_empty()) {
        let (name, value) =
            word.split_once('=').map_or((word, Value::Bool(true)), |(name, value)| (name, value.into()));
        let joined = match all.get(name) {
            Some(Value::List(earlier)) => earlier.iter().chain([&value]).collect(),
            Some(earlier) => Value::from_iter([earlier, &value]),
            None => value.clone(),
        };
        all.insert(name, joined);
        last.insert(name, value);
    }
    map! { "cmdline" => last, "proc_cmdline" => all }
}

pub async fn date_time(survey: &Survey<'_>) -> Gathered {
    let (identity, zone, definition) =
        tokio::try_join!(survey.host.identity(), survey.output(&["date", "+%z %Z"]), survey.text("/etc/localtime"))?;
    let now = Timestamp::UNIX_EPOCH.checked_add(identity.now).unwrap_or_default();
    let mut facts = clock(now, zone.as_deref().unwrap_or("+0000 UTC"));
    let summer = summer_name(&definition).map(Value::from).or(facts.get("tz").cloned());
    facts.insert("tz_dst", summer);
    Ok(map! { "date_time" => facts })
}

/// A zone's file ends with its present rule, such as `CET-1CEST,M3.5.0,M10.5.0/3`.
fn summer_name(definition: &str) -> Option<&str> {
    let (names, _dates) = definition.rsplit('\n').next()?.split_once(',')?;
    match names.rsplit_once('<') {
        Some((_, quoted)) => quoted.split('>').next(),
        None => names.split(|letter: char| !letter.is_ascii_alphabetic()).rfind(|name| !name.is_empty()),
    }
}

fn clock(now: Timestamp, zone: &str) -> Map {
    const LOCAL: &[(&str, &str)] = &[
        ("year", "%Y"),
        ("month", "%m"),
        ("weekday", "%A"),
        ("weekday_number", "%w"),
        ("weeknumber", "%W"),
        ("day", "%d"),
        ("hour", "%H"),
        ("minute", "%M"),
        ("second", "%S"),
        ("epoch", "%s"),
        ("epoch_int", "%s"),
        ("date", "%Y-%m-%d"),
        ("time", "%H:%M:%S"),
        ("iso8601_basic", "%Y%m%dT%H%M%S%6f"),
        ("iso8601_basic_short", "%Y%m%dT%H%M%S"),
        ("tz_offset", "%z"),
    ];
    let (offset, name) = zone.split_once(' ').unwrap_or((zone, ""));
    let offset = jiff::fmt::strtime::parse("%z", offset).ok().and_then(|parsed| parsed.offset());
    let local = now.to_zoned(TimeZone::fixed(offset.unwrap_or(Offset::UTC)));
    let mut facts: Map = LOCAL.iter().map(|(fact, format)| (*fact, local.strftime(format).to_string())).collect();
    facts.update(&map! {
        "iso8601" => now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "iso8601_micro" => now.strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string(),
        "tz" => name,
    });
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_name_with_a_dot_is_the_qualified_one() {
        assert_eq!(qualified_name("10.0.0.1  web web.example.org other.example"), Some("web.example.org"));
        assert_eq!(qualified_name("10.0.0.1  web www"), Some("web"));
        assert_eq!(qualified_name(""), None);
    }

    #[test]
    fn repeated_kernel_arguments_are_kept_both_ways() {
        let facts = kernel_arguments(r#"ro console=tty0 root=UUID=1 console=ttyS0 x="a b""#);
        let shown = |name| facts.get(name).unwrap().to_string();
        assert_eq!(shown("cmdline"), r#"{'ro': True, 'console': 'ttyS0', 'root': 'UUID=1', 'x': '"a b"'}"#);
        assert!(shown("proc_cmdline").contains("'console': ['tty0', 'ttyS0']"));
    }

    #[test]
    fn only_a_zone_with_summer_time_has_a_name_for_it() {
        let names = ["x\nCET-1CEST,M3.5.0,M10.5.0/3", "x\n<-04>4<-03>,M9.1.6/24", "x,\nIST-5:30"].map(summer_name);
        assert_eq!(names, [Some("CEST"), Some("-03"), None]);
    }

    #[test]
    fn the_date_is_local_and_iso8601_is_not() {
        let facts = clock("2027-01-02T23:47:43.0015Z".parse().unwrap(), "+0530 IST");
        let shown = ["date", "time", "iso8601", "iso8601_basic", "tz", "tz_offset"]
            .map(|name| facts.get(name).unwrap().to_string());
        assert_eq!(shown, ["2027-01-03", "05:17:43", "2027-01-02T23:47:43Z", "20270103T051743001500", "IST", "+0530"]);
    }
}
