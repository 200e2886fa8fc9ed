use super::program::{Program, one_line};
use crate::host::Write;
use crate::map;
use crate::modules::facts::Survey;
use crate::modules::facts::platform::identity_and_fqdn;
use crate::modules::files::Disk;
use crate::modules::{Call, Change, Diff, Effect, Failure, Module, Parameter, Report, Type};

const WAYS: &[&str] = &["alpine", "debian", "systemd"];

const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The host's name.").required(),
    Parameter::new("use", Type::Text, "How to set it. By default, through systemd where that runs.")
        .choices(WAYS)
        .unsupported_when(|way| !WAYS.contains(&way.as_str().unwrap_or_default())),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.hostname",
    "Sets the host's name, now and for the next boot.",
    &[PARAMETERS],
    |call| Box::pin(run(call)),
);

const FILE: &str = "/etc/hostname";
/// The kernel's limit.
const LONGEST: usize = 64;

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (disk, name) = (Disk::of(call).await?, one_line(&call.args, "name")?);
    if name.len() > LONGEST || name.starts_with('-') {
        return Err(Failure::invalid(format!(
            "a host's name has at most {LONGEST} characters, and starts with no dash"
        )));
    }
    let stored = disk.host.read_text(FILE).await?.unwrap_or_default();
    let stored = stored.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    let current = disk.identity().await?.nodename.as_str();
    if let Some(before) = [current, stored.unwrap_or_default()].into_iter().find(|other| *other != name) {
        let has_systemd = disk.is_directory("/run/systemd/system".as_ref()).await?;
        if call.args.text("use").map_or(has_systemd, |way| way != "alpine") {
            Program::new(&["hostnamectl", "--transient", "set-hostname", name]).prepare(call).await?;
            Program::new(&["hostnamectl", "--pretty", "--static", "set-hostname", name]).prepare(call).await?;
        } else {
            Program::new(&["hostname", name]).prepare(call).await?;
            let (path, bytes) = (FILE.into(), format!("{name}\n").into_bytes());
            // In a container the file is a bind mount, which cannot be replaced.
            let write = if stored.is_some() {
                Write::Overwrite { path, bytes }.into()
            } else {
                Change::file(path, bytes, Default::default())
            };
            call.apply(write).await?;
        }
        let [before, after] = [before, name].map(|name| format!("hostname = {name}\n"));
        call.apply(Change::default().showing(Diff::of_text("", before, after))).await?;
    }
    let (_, qualified) = identity_and_fqdn(&Survey::of(&disk.host)).await?;
    let facts = map! {
        "ansible_hostname" => name.split('.').next(),
        "ansible_nodename" => name,
        "ansible_fqdn" => &qualified,
        "ansible_domain" => qualified.split_once('.').map_or("", |(_, domain)| domain),
    };
    Ok(Report::default().with("name", name).with("ansible_facts", facts.clone()).causing(Effect::Facts(facts)))
}
