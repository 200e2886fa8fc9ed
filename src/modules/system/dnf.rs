use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use super::program::{Program, comma_separated};
use crate::host::Observer;
use crate::modules::{Arguments, Call, Change, Diff, Failure, Module, Parameter, Report, Type};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::List, "Packages, `@groups`, files or URLs. With `latest`, `*` is everything.")
        .aliases(&["pkg"]),
    Parameter::new("state", Type::Text, "By default `present`, or `absent` with `autoremove`.")
        .choices(&["absent", "present", "installed", "removed", "latest"]),
    Parameter::new("update_cache", Type::Bool, "Refresh the metadata first.").aliases(&["expire-cache"]).default("false"),
    Parameter::new("update_only", Type::Bool, "`latest` leaves out packages that are not installed.").default("false"),
    Parameter::new("autoremove", Type::Bool, "Remove dependencies that nothing needs.").default("false"),
    Parameter::new("allow_downgrade", Type::Bool, "Allow an older version than the installed one.").default("false"),
    Parameter::new("allowerasing", Type::Bool, "Allow removals that resolve a conflict.").default("false"),
    Parameter::new("enablerepo", Type::List, "Repositories to use for this task."),
    Parameter::new("disablerepo", Type::List, "Repositories to leave out."),
    Parameter::new("enable_plugin", Type::List, "Plugins to use for this task."),
    Parameter::new("disable_plugin", Type::List, "Plugins to leave out."),
    Parameter::new("exclude", Type::List, "Packages to leave out."),
    Parameter::new("disable_excludes", Type::Text, "Overrule the configured excludes: `all`, `main` or a repository."),
    Parameter::new("disable_gpg_check", Type::Bool, "Allow unsigned packages.").default("false"),
    Parameter::new("best", Type::Bool, "Fail unless the newest version can be installed."),
    Parameter::new("nobest", Type::Bool, "The opposite of `best`."),
    Parameter::new("skip_broken", Type::Bool, "Leave out what cannot be installed.").default("false"),
    Parameter::new("security", Type::Bool, "`latest` takes security updates only.").default("false"),
    Parameter::new("bugfix", Type::Bool, "`latest` takes bug fixes only.").default("false"),
    Parameter::new("cacheonly", Type::Bool, "Download no metadata.").default("false"),
    Parameter::new("install_weak_deps", Type::Bool, "Install recommended packages.").default("true"),
    Parameter::new("sslverify", Type::Bool, "Check the repositories' certificates.").default("true"),
    Parameter::new("conf_file", Type::Text, "Another configuration file."),
    Parameter::new("releasever", Type::Text, "Another release of the distribution."),
    Parameter::new("use_backend", Type::Text, "`dnf5` runs that program. The others run the host's own.")
        .choices(&["auto", "dnf", "dnf4", "dnf5", "yum", "yum4"]).default("auto"),
    Parameter::new("auto_install_module_deps", Type::Bool, "There are none to install."),
    Parameter::unsupported("installroot", Type::Text).default("/"),
    Parameter::unsupported("download_only", Type::Bool).default("false"),
    Parameter::unsupported("download_dir", Type::Text),
    Parameter::unsupported("list", Type::Text),
    Parameter::unsupported("lock_timeout", Type::Int).default("30"),
    Parameter::unsupported("validate_certs", Type::Bool).default("true"),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.dnf",
    "Installs, upgrades and removes RPM packages, with the host's `dnf` or else its `yum`.",
    &[PARAMETERS],
    |call| Box::pin(run(call)),
)
.aliases(&["ansible.builtin.dnf5", "ansible.builtin.yum"]);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, host) = (&call.args, &call.host().await?);
    args.at_most_one_of(&["best", "nobest"])?;
    let names = comma_separated(args, "name");
    let state = args.text("state").unwrap_or(if args.flag("autoremove") { "absent" } else { "present" });
    let is_removal = matches!(state, "absent" | "removed");
    let (installed, has_dnf) = tokio::try_join!(are_installed(host, &names, !is_removal), async {
        Ok(host.stat("/usr/bin/dnf").await?.is_some())
    })?;
    let select = |wanted: bool| -> Vec<String> {
        let chosen =
            names.iter().zip(&installed).filter(|(_, installed)| installed.is_none_or(|installed| installed == wanted));
        chosen.map(|(name, _)| name.clone()).collect()
    };
    let own = if has_dnf { "dnf" } else { "yum" };
    let manager = manager(args.text("use_backend").filter(|name| *name == "dnf5").unwrap_or(own), args);
    let mut steps: Vec<(&str, Vec<String>)> = match state {
        _ if is_removal => vec![("remove", select(true))],
        "latest" if names == ["*"] => vec![("upgrade", names.clone())],
        "latest" if args.flag("update_only") => vec![("upgrade", select(true))],
        "latest" => vec![("install", select(false)), ("upgrade", select(true))],
        _ => vec![("install", select(false))],
    };
    steps.retain(|(_, names)| !names.is_empty());
    steps.extend((is_removal && args.flag("autoremove")).then(|| ("autoremove", Vec::new())));
    if args.flag("update_cache") {
        // yum 3 has no `--refresh`.
        let refresh: &[&str] = if has_dnf { &["makecache", "--refresh"] } else { &["clean", "expire-cache"] };
        manager.clone().words(["-y"]).words(refresh.iter().copied()).prepare(call).await?;
    }
    let mut results = preamble(&names, &installed, is_removal);
    for (verb, mut names) in steps {
        if verb == "install" && !args.flag("allow_downgrade") {
            names = without_downgrades(host, &manager, names).await?;
            if names.is_empty() {
                continue;
            }
        }
        let filters: &[_] = if verb == "upgrade" { &[("security", "--security"), ("bugfix", "--bugfix")] } else { &[] };
        let solver: &[_] =
            if is_removal { &[] } else { &[("allowerasing", "--allowerasing"), ("skip_broken", "--skip-broken")] };
        let names = names.into_iter().filter(|name| verb != "upgrade" || name != "*");
        let program = manager.clone().words([verb]).switches(args, filters).switches(args, solver).words(names);
        let done = transact(call, host, program).await;
        results.extend(done.map_err(|failure| failure.with("results", Vec::<String>::new()))?);
    }
    Ok(Report::message(if call.has_changed() { "" } else { "Nothing to do" }).with("results", results).with("rc", 0))
}

/// What Ansible's results say before they come to the transaction.
fn preamble(names: &[String], installed: &[Option<bool>], is_removal: bool) -> Vec<String> {
    let line = |(name, installed): (&String, &Option<bool>)| match is_removal {
        true => (*installed == Some(false)).then(|| format!("No match for argument: {name}")),
        false => name.ends_with(".rpm").then(|| format!("Installed {name}")),
    };
    names.iter().zip(installed).filter_map(line).collect()
}

/// `None` for what only the manager can judge: a group, a file, a URL or a range of versions.
async fn are_installed(host: &Observer, names: &[String], or_provided: bool) -> Result<Vec<Option<bool>>, Failure> {
    if let Some(name) = names.iter().find(|name| name.starts_with('-')) {
        return Err(Failure::invalid(format!("'{name}' is not a package")));
    }
    let is_plain = |name: &str| {
        !name.starts_with('@') && !name.ends_with(".rpm") && !name.contains(['*', '?', '[', '<', '>', '='])
    };
    let missing = missing_packages(host, names.iter().filter(|name| is_plain(name)).collect()).await?;
    try_join_all(names.iter().map(async |name| match (is_plain(name), missing.contains(name)) {
        (false, _) => Ok(None),
        (true, true) if or_provided || name.starts_with('/') => {
            let query = Program::new(&["rpm", "-q", "--whatprovides"]).operands([name]);
            Ok(Some(host.probe(query.0).await?.succeeded()))
        }
        (true, is_missing) => Ok(Some(!is_missing)),
    }))
    .await
}

async fn missing_packages(host: &Observer, names: Vec<&String>) -> Result<BTreeSet<String>, Failure> {
    if names.is_empty() {
        return Ok(BTreeSet::new());
    }
    let query = Program::new(&["rpm", "-q"]).operands(names);
    let output = host.probe(query.0.clone()).await?;
    let said = output.stdout_text();
    let missing = said.lines().filter_map(|line| line.strip_prefix("package ")?.strip_suffix(" is not installed"));
    let missing: BTreeSet<String> = missing.map(String::from).collect();
    if missing.is_empty() { query.checked(output).map(|_| missing) } else { Ok(missing) }
}

fn manager(name: &str, args: &Arguments) -> Program {
    let mut options = Vec::new();
    // Disabling comes first, so that `*` there leaves what is enabled by name.
    for (parameter, option) in [
        ("disablerepo", "--disablerepo"),
        ("enablerepo", "--enablerepo"),
        ("disable_plugin", "--disableplugin"),
        ("enable_plugin", "--enableplugin"),
        ("exclude", "--exclude"),
    ] {
        options.extend(
            args.texts(parameter)
                .iter()
                .filter(|value| !value.is_empty())
                .map(|value| format!("{option}={}", value.trim())),
        );
    }
    for (parameter, option) in
        [("disable_excludes", "--setopt=disable_excludes"), ("conf_file", "--config"), ("releasever", "--releasever")]
    {
        options.extend(args.text(parameter).map(|value| format!("{option}={value}")));
    }
    for (setting, value) in [
        ("best", args.optional_flag("best").or(args.optional_flag("nobest").map(|nobest| !nobest))),
        ("install_weak_deps", args.optional_flag("install_weak_deps")),
        ("sslverify", args.optional_flag("sslverify").filter(|verify| !verify)),
        ("clean_requirements_on_remove", args.optional_flag("autoremove")),
        ("strict", args.flag("skip_broken").then_some(false)),
        // The command lets an unsigned file through by default; Ansible does not.
        ("localpkg_gpgcheck", Some(!args.flag("disable_gpg_check"))),
    ] {
        options.extend(value.map(|value| format!("--setopt={setting}={}", u8::from(value))));
    }
    Program::new(&[name])
        .words(options)
        .switches(args, &[("disable_gpg_check", "--nogpgcheck"), ("cacheonly", "--cacheonly")])
}

/// The command would downgrade to a version that is named. To Ansible, a newer one is good enough.
async fn without_downgrades(host: &Observer, manager: &Program, names: Vec<String>) -> Result<Vec<String>, Failure> {
    let has_version = |name: &String| {
        name.contains(['<', '=']) || name.split('-').skip(1).any(|part| part.starts_with(char::is_numeric))
    };
    let mut installed = String::new();
    if names.iter().any(has_version) {
        installed = Program::new(&["rpm", "-qa", "--queryformat", "%{NAME}\n"]).read(host).await?;
    }
    let mut kept = Vec::new();
    for name in names {
        let has_rival =
            has_version(&name) && (name.contains(['*', '?']) || installed.lines().any(|own| name.starts_with(own)));
        if has_rival || name.ends_with(".rpm") {
            let rehearsal = host.probe(manager.clone().words(["--assumeno", "install", &name]).0).await?;
            if rehearsal.stdout_text().lines().any(|line| matches!(line, "Downgrading:" | "Nothing to do.")) {
                continue;
            }
        }
        kept.push(name);
    }
    Ok(kept)
}

/// What was installed and removed, in Ansible's words. The RPM database is the same under every manager.
async fn transact(call: &Call<'_>, host: &Observer, program: Program) -> Result<Vec<String>, Failure> {
    let with_answer = |answer: &str| {
        let mut program = program.clone();
        program.0.argv.insert(1, answer.into());
        program
    };
    if call.check_mode() {
        let output = host.probe(with_answer("--assumeno").0).await?;
        match output.stdout_text().split_once("Transaction Summary") {
            Some((plan, _)) => drop(call.apply(Change::default().showing(Diff::note("", plan))).await?),
            None => drop(program.checked(output)?),
        }
        return Ok(Vec::new());
    }
    let listing = Program::new(&["rpm", "-qa", "--queryformat", "%{NEVRA}\n"]);
    let before = listing.read(host).await?;
    program.checked(call.run_unrecorded(with_answer("-y").as_transaction()).await?.unwrap_or_default())?;
    let after = listing.read(host).await?;
    let [before, after] = [&before, &after].map(|listing| listing.lines().collect::<BTreeSet<_>>());
    let installed = after.difference(&before).map(|package| format!("Installed: {package}"));
    let results: Vec<String> =
        installed.chain(before.difference(&after).map(|package| format!("Removed: {package}"))).collect();
    if !results.is_empty() {
        call.apply(Change::default().showing(Diff::note("", results.join("\n")))).await?;
    }
    Ok(results)
}
