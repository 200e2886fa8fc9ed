use futures_util::future::try_join_all;

use super::program::{Program, comma_separated};
use super::{apt, dnf};
use crate::modules::facts::{Survey, package_manager};
use crate::modules::{Call, Failure, Form, Module, Parameter, Report, Type};
use crate::value::Value;

const USE: Parameter =
    Parameter::new("use", Type::Text, "The package manager. By default, the host's own.").default("auto");
const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::List, "The packages, as this distribution names them."),
    Parameter::new("state", Type::Text, "`present` or `absent`; with apt and dnf, their other states too."),
    USE,
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.package",
    "Manages packages with apt, dnf, yum, zypper, pacman or apk. Other parameters go to `apt` or `dnf`.",
    &[PARAMETERS],
    |call| Box::pin(run(call)),
)
.form(Form::Open);

/// A manager that is asked only to install and to remove.
struct Simple {
    name: &'static str,
    /// Succeeds if the package is installed.
    query: &'static [&'static str],
    install: &'static [&'static str],
    remove: &'static [&'static str],
}

const SIMPLE: &[Simple] = &[
    Simple {
        name: "zypper",
        query: &["rpm", "-q", "--whatprovides"],
        install: &["zypper", "--non-interactive", "install", "--auto-agree-with-licenses", "--no-recommends"],
        remove: &["zypper", "--non-interactive", "remove"],
    },
    Simple {
        name: "pacman",
        query: &["pacman", "--query"],
        install: &["pacman", "--sync", "--noconfirm", "--noprogressbar", "--needed"],
        remove: &["pacman", "--remove", "--noconfirm", "--noprogressbar"],
    },
    Simple {
        name: "apk",
        query: &["apk", "info", "--installed"],
        install: &["apk", "add"],
        remove: &["apk", "del", "--purge"],
    },
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let manager = manager(call).await?;
    match manager.rsplit('.').next().unwrap_or_default() {
        "apt" => call.forward(&apt::MODULE, &[USE]).await,
        "dnf" | "dnf4" | "dnf5" | "yum" => call.forward(&dnf::MODULE, &[USE]).await,
        name => match SIMPLE.iter().find(|simple| simple.name == name) {
            Some(simple) => simple.run(call).await,
            None => Err(Failure::new(format!(
                "the package manager '{manager}' is not supported; set `use`, or run it with `command`"
            ))),
        },
    }
}

async fn manager(call: &Call<'_>) -> Result<String, Failure> {
    let variable = |name| call.templar().variable(name);
    let chosen =
        call.args.get("use").filter(|name| name.as_str() != Some("auto")).cloned().or(variable("ansible_package_use")?);
    // The facts in sight are not those of a delegate.
    let is_own_host = variable("inventory_hostname")?.as_ref().and_then(Value::as_str) == Some(call.host_name());
    let known = variable("ansible_facts")?.filter(|_| is_own_host).and_then(|facts| facts.get("pkg_mgr").cloned());
    match chosen.or(known) {
        Some(name) => Ok(name.to_string()),
        None => Ok(package_manager(&Survey::of(&call.host().await?)).await?.into()),
    }
}

impl Simple {
    async fn run(&self, call: &Call<'_>) -> Result<Report, Failure> {
        let unsupported = |what: String| Failure::invalid(format!("{what} is not supported with {} yet", self.name));
        if let Some(other) =
            call.args.all().keys().find(|key| !PARAMETERS.iter().any(|own| key.as_str() == Some(own.name)))
        {
            return Err(unsupported(format!("'{other}'")));
        }
        let is_wanted = match call.args.text("state").unwrap_or("present") {
            "present" | "installed" => true,
            "absent" | "removed" => false,
            other => return Err(unsupported(format!("state '{other}'"))),
        };
        let (host, names) = (call.host().await?, comma_separated(&call.args, "name"));
        let answers =
            try_join_all(names.iter().map(|name| host.probe(Program::new(self.query).operands([name]).0))).await?;
        let pending: Vec<_> = names
            .iter()
            .zip(answers)
            .filter(|(_, answer)| answer.succeeded() != is_wanted)
            .map(|(name, _)| name)
            .collect();
        if !pending.is_empty() {
            Program::new(if is_wanted { self.install } else { self.remove }).operands(pending).apply(call).await?;
        }
        Ok(Report::default())
    }
}
