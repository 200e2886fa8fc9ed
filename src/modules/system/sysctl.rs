use std::path::{Path, PathBuf};

use futures_util::future::join;

use super::program::Program;
use crate::host::{HostError, Write};
use crate::modules::files::{Disk, Permissions, TextFile};
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::Value;

const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The setting, such as `net.ipv4.ip_forward`.").aliases(&["key"]).required(),
    Parameter::new("value", Type::Text, "Its value. A boolean becomes 1 or 0.").aliases(&["val"]),
    Parameter::new("state", Type::Text, "Whether the file should have it.")
        .choices(&["present", "absent"])
        .default("present"),
    Parameter::new("sysctl_file", Type::Text, "The file that keeps it.").default("/etc/sysctl.conf"),
    Parameter::new("reload", Type::Bool, "Load the file if it changed, or if the kernel has another value.")
        .default("true"),
    Parameter::new("sysctl_set", Type::Bool, "Give the kernel the value directly.").default("false"),
    Parameter::new("ignoreerrors", Type::Bool, "Overlook settings that the kernel does not have.").default("false"),
];

pub static MODULE: Module =
    Module::new("ansible.posix.sysctl", "Keeps a kernel setting in a file, and applies it.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    let name = args.required_text("name")?.trim();
    let value =
        if args.text("state") == Some("present") { Some(kernel_spelling(args.required_text("value")?)) } else { None };
    if [Some(name), value].into_iter().flatten().any(|text| text.is_empty() || text.contains('\n')) {
        return Err(Failure::invalid("name and value must each be one line, and not blank"));
    }
    let disk = Disk::of(call).await?;
    let (path, setting) = (disk.path("sysctl_file").await?, kernel_path(name)?);
    let (file, live) = join(TextFile::open(&disk, &path), disk.host.read_text(&setting)).await;
    let (file, live) = match live {
        // Some settings can be written and not read.
        Err(HostError::Refused(_)) => (file?, Some(String::new())),
        live => (file?, live?),
    };
    let is_live = value
        .is_none_or(|value| live.as_ref().is_some_and(|live| live.split_whitespace().eq(value.split_whitespace())));
    let is_overlooked = live.is_none() && args.flag("ignoreerrors");
    if let Some(value) = value.filter(|_| !is_live && args.flag("sysctl_set") && !is_overlooked) {
        call.apply(Write::Overwrite { path: setting, bytes: format!("{value}\n").into() }).await?;
    }
    let stored = file.text.lines().filter_map(assignment).rfind(|(key, _)| *key == name).map(|(_, value)| value);
    if stored != value {
        file.write(&disk, &with_setting(&file.text, name, value), &Permissions::default()).await?;
    }
    if args.flag("reload") && (stored != value || !is_live) {
        reload(call, &path).await?;
    }
    Ok(Report::default())
}

async fn reload(call: &Call<'_>, file: &Path) -> Result<(), Failure> {
    let program =
        Program::new(&["sysctl"]).switches(&call.args, &[("ignoreerrors", "-e")]).option("-p", Some(file.display()));
    let Some(output) = call.run(program.0.clone()).await? else { return Ok(()) };
    // Some versions report a value that the kernel refused, and still exit with 0.
    let is_refused = |line: &str| {
        line.contains("setting key")
            && ["Invalid argument", "Read-only file system"].iter().any(|cause| line.ends_with(cause))
    };
    if !output.succeeded() || output.stderr_text().lines().any(is_refused) {
        return Err(program.failure(&output));
    }
    Ok(())
}

fn kernel_spelling(value: &str) -> &str {
    Value::from(value).to_bool().map_or(value.trim(), |flag| if flag { "1" } else { "0" })
}

/// A name with dots writes the dot of an interface such as `eth0.5` as a slash.
fn kernel_path(name: &str) -> Result<PathBuf, Failure> {
    let has_dots = name.chars().find(|letter| matches!(letter, '.' | '/')) == Some('.');
    let parts: Vec<String> = if has_dots {
        name.split('.').map(|part| part.replace('/', ".")).collect()
    } else {
        name.split('/').map(String::from).collect()
    };
    if parts.iter().any(|part| part == "..") {
        return Err(Failure::invalid(format!("'{name}' is not the name of a kernel setting")));
    }
    Ok(format!("/proc/sys/{}", parts.join("/")).into())
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.trim().split_once('=').filter(|(key, _)| !key.starts_with(['#', ';']))?;
    Some((key.trim(), value.trim()))
}

/// Every assignment comes out as `key=value`, as Ansible leaves the file.
fn with_setting(text: &str, name: &str, mut value: Option<&str>) -> String {
    let mut lines = Vec::new();
    for line in text.lines() {
        match assignment(line) {
            Some((key, _)) if key == name => lines.extend(value.take().map(|value| format!("{name}={value}\n"))),
            Some((key, other)) => lines.push(format!("{key}={other}\n")),
            None => lines.push(format!("{}\n", line.trim())),
        }
    }
    lines.extend(value.map(|value| format!("{name}={value}\n")));
    lines.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_appears_once_and_the_others_keep_their_meaning() {
        let text = "# a = 0\na = 1\nb = 1\na = 2\nb = 2";
        assert_eq!(with_setting(text, "a", Some("3")), "# a = 0\na=3\nb=1\nb=2\n");
        assert_eq!(with_setting(text, "a", None), "# a = 0\nb=1\nb=2\n");
        assert_eq!(with_setting("", "a", Some("1 2")), "a=1 2\n");
    }

    #[test]
    fn names_lead_to_the_kernels_files_only() {
        for name in ["net.conf.eth0/5.x", "net/conf/eth0.5/x"] {
            assert_eq!(kernel_path(name).unwrap(), Path::new("/proc/sys/net/conf/eth0.5/x"));
        }
        assert!(kernel_path("net/../../../etc/passwd").is_err());
        assert!(kernel_path("net.//.//.//.etc").is_err());
    }
}
