use indexmap::IndexMap;

use super::program::Program;
use crate::host::Observer;
use crate::map;
use crate::modules::{Call, Effect, Failure, Module, Parameter, Report, Type};
use crate::value::{Map, Value};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("manager", Type::List, "`apt`, `rpm` (also as `dnf`, `yum` or `zypper`) or `auto`.")
        .default("auto")
        .unsupported_when(|names| names.as_list().unwrap_or_default().iter().any(|name| sources_of(name).is_none())),
    Parameter::new("strategy", Type::Text, "Ask the first that has packages, or all.")
        .choices(&["first", "all"])
        .default("first"),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.package_facts",
    "Lists the installed packages in the fact `packages`.",
    &[PARAMETERS],
    |call| Box::pin(run(call)),
);

struct Source {
    name: &'static str,
    /// Prints the fields of each package, with tabs between them.
    query: &'static [&'static str],
    fields: &'static [&'static str],
}

const RPM: Source = Source {
    name: "rpm",
    query: &["rpm", "-qa", "--queryformat", "%{NAME}\t%{VERSION}\t%{RELEASE}\t%{EPOCH}\t%{ARCH}\tinstalled\n"],
    fields: &["name", "version", "release", "epoch", "arch"],
};

const APT: Source = Source {
    name: "apt",
    query: &[
        "dpkg-query",
        "--show",
        "--showformat",
        "${Package}\t${Version}\t${Architecture}\t${Section}\t${db:Status-Status}\n",
    ],
    fields: &["name", "version", "arch", "category"],
};

fn sources_of(manager: &Value) -> Option<&'static [&'static Source]> {
    match manager.to_string().to_lowercase().as_str() {
        "auto" => Some(&[&APT, &RPM]),
        "apt" => Some(&[&APT]),
        "rpm" | "dnf" | "dnf5" | "yum" | "zypper" => Some(&[&RPM]),
        _ => None,
    }
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let named = call.args.list("manager").iter().filter_map(sources_of).flatten();
    let sources: IndexMap<&str, &Source> = named.map(|source| (source.name, *source)).collect();
    let host = call.host().await?;
    let mut packages = IndexMap::<Value, Vec<Map>>::new();
    for source in sources.into_values() {
        if packages.is_empty() || call.args.text("strategy") == Some("all") {
            for package in source.list(&host).await? {
                packages.entry(package.get("name").cloned().unwrap_or_default()).or_default().push(package);
            }
        }
    }
    if packages.is_empty() {
        // Ansible's own module knows further managers.
        return call.forward(Module::foreign(MODULE.name), &[]).await;
    }
    let facts = map! { "packages" => packages.into_iter().collect::<Map>() };
    Ok(Report::default().with("ansible_facts", facts.clone()).causing(Effect::Facts(facts)))
}

impl Source {
    async fn list(&self, host: &Observer) -> Result<Vec<Map>, Failure> {
        let program = Program::new(self.query);
        let Some(output) = host.probe_if_installed(program.0.clone()).await? else { return Ok(Vec::new()) };
        let text = program.checked(output)?.stdout_text();
        let installed =
            text.lines().filter(|line| !line.ends_with("\tconfig-files") && !line.ends_with("\tnot-installed"));
        Ok(installed.map(|line| self.parse(line)).collect())
    }

    fn parse(&self, line: &str) -> Map {
        // Ansible shows an epoch that is not set in Python's word for it.
        let fields =
            self.fields.iter().copied().zip(line.split('\t').map(|text| if text == "(none)" { "None" } else { text }));
        fields.chain([("source", self.name)]).collect()
    }
}
