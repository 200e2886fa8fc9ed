use futures_util::future::try_join_all;

use super::program::{Program, comma_separated};
use super::{apt, dnf};
use crate::modules::facts::{Survey, known, package_manager};
use crate::modules::{Arguments, Call, Change, Failure, Form, Module, Parameter, Report, Type};

const USE: Parameter =
    Parameter::new("use", Type::Text, "The package manager. By default, the host's own.").default("auto");
const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::List, "The packages, as this distribution names them."),
    Parameter::new("state", Type::Text, "`present` or `absent`; with apt and dnf, their other states too."),
    USE,
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.package",
    "Manages packages with apt, dnf, yum, zypper, pacman or apk. Other parameters go to the manager's own module.",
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
        "unknown" => Err(Failure::new("Could not detect a package manager; set `use`")),
        name => match SIMPLE.iter().find(|simple| simple.name == name).zip(plain_wish(&call.args)) {
            Some((simple, is_wanted)) => simple.run(call, is_wanted).await,
            None => call.forward(Module::foreign(&manager), &[USE]).await,
        },
    }
}

/// Whether the packages should be there, if that is all that the task says.
fn plain_wish(args: &Arguments) -> Option<bool> {
    let is_plain = args.all().keys().all(|key| PARAMETERS.iter().any(|own| key.as_str() == Some(own.name)));
    match args.text("state").unwrap_or("present") {
        "present" | "installed" if is_plain => Some(true),
        "absent" | "removed" if is_plain => Some(false),
        _ => None,
    }
}

async fn manager(call: &Call<'_>) -> Result<String, Failure> {
    let asked = call.args.text("use").filter(|name| *name != "auto").map(String::from);
    let (chosen, known) = (asked.or(known::variable(call, "ansible_package_use")?), known::fact(call, "pkg_mgr")?);
    match chosen.or(known) {
        Some(name) => Ok(name),
        None => Ok(package_manager(&Survey::of(&call.host().await?)).await?.into()),
    }
}

impl Simple {
    async fn run(&self, call: &Call<'_>, is_wanted: bool) -> Result<Report, Failure> {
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
            let program = Program::new(if is_wanted { self.install } else { self.remove }).operands(pending);
            call.run_unrecorded(program.as_transaction()).await?.map(|output| program.checked(output)).transpose()?;
            call.apply(Change::default()).await?;
        }
        Ok(Report::default())
    }
}
