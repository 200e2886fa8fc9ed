use std::path::Path;

use futures_util::future::{join, try_join3};

use super::apt_lists;
use super::dpkg::{Database, Version, Wanted};
use super::program::{Program, comma_separated};
use crate::modules::files::{Disk, Scratch};
use crate::modules::process::streams;
use crate::modules::{Arguments, Call, Change, Diff, Failure, Module, Parameter, Report, Type};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::List, "Packages: `name`, `name=version` or `name>=version`, with wildcards.")
        .aliases(&["package", "pkg"]),
    Parameter::new("state", Type::Text, "`build-dep` installs what builds them; `fixed` mends broken dependencies.")
        .choices(&["absent", "build-dep", "fixed", "latest", "present"]).default("present"),
    Parameter::new("deb", Type::Text, "A package file on the host, or its URL."),
    Parameter::new("upgrade", Type::Text, "Upgrade everything. `dist` and `full` may also remove packages.")
        .choices(&["dist", "full", "no", "safe", "yes"]).default("no"),
    Parameter::new("update_cache", Type::Bool, "Fetch the package lists first.").aliases(&["update-cache"]),
    Parameter::new("cache_valid_time", Type::Int, "Fetch them only if they are older, in seconds.").default("0"),
    Parameter::new("update_cache_retries", Type::Int, "How often to try that.").default("5"),
    Parameter::new("update_cache_retry_max_delay", Type::Int, "The longest pause between tries.").default("12"),
    Parameter::new("purge", Type::Bool, "Remove configuration files too.").default("false"),
    Parameter::new("autoremove", Type::Bool, "Remove dependencies that nothing needs.").default("false"),
    Parameter::new("autoclean", Type::Bool, "Delete downloads that are no longer offered.").default("false"),
    Parameter::new("clean", Type::Bool, "Delete all downloads.").default("false"),
    Parameter::new("default_release", Type::Text, "The release to prefer.").aliases(&["default-release"]),
    Parameter::new("install_recommends", Type::Bool, "Install recommended packages.").aliases(&["install-recommends"]),
    Parameter::new("only_upgrade", Type::Bool, "Leave out packages that are not installed.").default("false"),
    Parameter::new("fail_on_autoremove", Type::Bool, "Fail instead of removing a package.").default("false"),
    Parameter::new("allow_downgrade", Type::Bool, "Allow an older version.")
        .aliases(&["allow-downgrade", "allow_downgrades", "allow-downgrades"]).default("false"),
    Parameter::new("allow_unauthenticated", Type::Bool, "Allow unsigned packages.")
        .aliases(&["allow-unauthenticated"]).default("false"),
    Parameter::new("allow_change_held_packages", Type::Bool, "Allow changes to held packages.").default("false"),
    Parameter::new("force", Type::Bool, "apt-get's `--force-yes`.").default("false"),
    Parameter::new("dpkg_options", Type::Text, "Options for dpkg, with commas.").default("force-confdef,force-confold"),
    Parameter::new("lock_timeout", Type::Int, "Seconds to wait for apt's locks.").default("60"),
    Parameter::new("force_apt_get", Type::Bool, "Always so: aptitude is never used."),
    Parameter::new("auto_install_module_deps", Type::Bool, "There are none to install."),
    Parameter::new("policy_rc_d", Type::Int, "What `policy-rc.d` answers meanwhile; 101 keeps services from starting."),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.apt", "Installs, upgrades and removes Debian packages.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

const SWITCHES: &[(&str, &str)] = &[
    ("autoremove", "--auto-remove"),
    ("allow_downgrade", "--allow-downgrades"),
    ("allow_unauthenticated", "--allow-unauthenticated"),
    ("allow_change_held_packages", "--allow-change-held-packages"),
    ("force", "--force-yes"),
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, &Disk::of(call).await?);
    let names = comma_separated(args, "name");
    let upgrade = args.text("upgrade").filter(|upgrade| *upgrade != "no");
    if [!names.is_empty(), upgrade.is_some(), args.get("deb").is_some()].iter().filter(|given| **given).count() > 1 {
        return Err(Failure::invalid("parameters are mutually exclusive: deb|package|upgrade"));
    }
    let is_alone = names.is_empty() && upgrade.is_none() && args.get("deb").is_none();
    if args.flag("clean") {
        let clean = Program::new(&["apt-get", "clean"]);
        apt_lists::run_when_unlocked(call, clean.0.clone()).await?.map(|output| clean.checked(output)).transpose()?;
    }
    let (refresh, work) = (apt_lists::refresh(call, &disk.host), converge(disk, names, upgrade, is_alone));
    let (lists, report) = if apt_lists::is_refresh_asked(args) {
        (refresh.await?, work.await?)
    } else {
        let (lists, report) = join(refresh, work).await;
        (lists?, report?)
    };
    if is_alone && (lists.is_updated || args.flag("clean")) {
        call.apply(Change::default()).await?;
    }
    let is_cleaning = is_alone && (args.flag("autoclean") || args.flag("autoremove"));
    if is_cleaning
        || upgrade.is_some()
        || args.get("deb").is_some()
        || args.text("state") == Some("absent") && !is_alone
    {
        return Ok(report);
    }
    Ok(report.with("cache_updated", lists.is_updated).with("cache_update_time", lists.time))
}

async fn converge(
    disk: &Disk<'_>,
    names: Vec<String>,
    upgrade: Option<&str>,
    is_alone: bool,
) -> Result<Report, Failure> {
    let (args, state) = (&disk.call.args, disk.call.args.required_text("state")?);
    Ok(match (upgrade, args.text("deb"), state) {
        (Some("dist" | "full"), ..) => upgrade_all(disk, &["dist-upgrade"]).await?,
        (None, None, "latest") if names.iter().any(|name| name == "*") && names.len() > 1 => {
            return Err(Failure::invalid(
                "unable to install additional packages when upgrading all installed packages",
            ));
        }
        _ if upgrade.is_some() || state == "latest" && names == ["*"] => {
            upgrade_all(disk, &["upgrade", "--with-new-pkgs"]).await?
        }
        (_, Some(deb), "present") => install_file(disk, deb).await?,
        (_, Some(_), _) => return Err(Failure::invalid("deb only supports state=present")),
        _ if is_alone && args.flag("autoclean") => transact(disk, apt_get(args).words(["autoclean"])).await?,
        _ if is_alone && args.flag("autoremove") => transact(disk, remover(args).words(["autoremove"])).await?,
        (.., "absent") => remove(disk, &names).await?,
        (.., "build-dep") => transact(disk, installer(args).words(["build-dep"]).operands(names)).await?,
        (.., "fixed") => transact(disk, installer(args).words(["install", "--fix-broken"]).operands(names)).await?,
        _ => install(disk, &names, state == "latest").await?,
    })
}

fn apt_get(args: &Arguments) -> Program {
    let dpkg_options = args.text("dpkg_options").unwrap_or_default().split(',').filter(|option| !option.is_empty());
    let mut settings: Vec<String> = dpkg_options.map(|option| format!("Dpkg::Options::=--{}", option.trim())).collect();
    settings.extend(args.int("lock_timeout").map(|seconds| format!("DPkg::Lock::Timeout={seconds}")));
    // Otherwise an unknown name with a dot or a plus in it is tried as a regular expression.
    settings.push("APT::Cmd::Pattern-Only=true".into());
    let program = Program::new(&["apt-get", "-y"])
        .variable("DEBIAN_FRONTEND", "noninteractive")
        .variable("DEBIAN_PRIORITY", "critical");
    program.words(settings.into_iter().flat_map(|setting| ["-o".into(), setting])).switches(args, SWITCHES)
}

fn installer(args: &Arguments) -> Program {
    let recommends = args.optional_flag("install_recommends").map(|flag| format!("APT::Install-Recommends={flag}"));
    let program = apt_get(args).option("-o", recommends).option("-t", args.text("default_release"));
    program.switches(args, &[("fail_on_autoremove", "--no-remove")])
}

fn remover(args: &Arguments) -> Program {
    apt_get(args).switches(args, &[("purge", "--purge")])
}

async fn upgrade_all(disk: &Disk<'_>, command: &[&str]) -> Result<Report, Failure> {
    let report = transact(disk, installer(&disk.call.args).words(command.iter().copied())).await?;
    let stdout = report.values.get("stdout").cloned();
    Ok(report.with("msg", stdout))
}

async fn install(disk: &Disk<'_>, names: &[String], latest: bool) -> Result<Report, Failure> {
    let (call, host) = (disk.call, &disk.host);
    let wanted =
        apt_lists::expand(host, names.iter().map(|name| Wanted::parse(name)).collect::<Result<_, _>>()?).await?;
    let plain_names = wanted.iter().map(|wanted| wanted.name.as_str()).collect();
    let (database, automatic, newest) = try_join3(
        Database::read(host, &wanted),
        apt_lists::automatic(host, plain_names),
        apt_lists::at_newest(call, host, if latest { &wanted } else { &[] }),
    )
    .await?;
    let mut needed = Vec::new();
    for wanted in &wanted {
        let is_needed = match database.installed(wanted) {
            Some(package) => {
                latest && !newest.contains(&wanted.name) || !wanted.accepts(host, &package.version).await?
            }
            None if call.args.flag("only_upgrade") => {
                apt_lists::require_known(call, host, wanted).await.map(|()| false)?
            }
            None => true,
        };
        if is_needed {
            apt_lists::require_candidate(call, host, wanted).await?;
            needed.push(wanted);
        }
    }
    // A package that was asked for by name must outlive the one that first pulled it in.
    if !automatic.is_empty() {
        let mark = Program::new(&["apt-mark", "manual"]).operands(automatic);
        if let Some(output) = call.run_unrecorded(mark.0.clone()).await?.filter(|output| !output.succeeded()) {
            call.warn(mark.failure(&output).message);
        }
    }
    if needed.is_empty() {
        return Ok(Report::default());
    }
    // A virtual package looks missing; its provider, if installed, must stay as it is.
    let keeps_versions =
        !latest && needed.iter().all(|wanted| wanted.version == Version::Any && database.named(wanted).is_empty());
    let program = installer(&call.args).words(["install"]).words(keeps_versions.then_some("--no-upgrade"));
    transact(disk, program.operands(needed.into_iter().map(Wanted::argument))).await
}

async fn remove(disk: &Disk<'_>, names: &[String]) -> Result<Report, Failure> {
    let wanted: Vec<Wanted> = names.iter().map(|name| Wanted::parse(name)).collect::<Result<_, _>>()?;
    let database = Database::read(&disk.host, &wanted).await?;
    let mut unwanted = Vec::new();
    for wanted in &wanted {
        for package in database.named(wanted) {
            let is_there = package.has_programs || disk.call.args.flag("purge");
            if is_there && wanted.accepts(&disk.host, &package.version).await? {
                unwanted.push(&package.full_name);
            }
        }
    }
    if unwanted.is_empty() {
        return Ok(Report::default());
    }
    transact(disk, remover(&disk.call.args).words(["remove"]).operands(unwanted)).await
}

async fn install_file(disk: &Disk<'_>, deb: &str) -> Result<Report, Failure> {
    if !deb.contains("://") {
        return install_files(disk, disk.host.expand(deb).await?.split(',').map(Path::new).collect()).await;
    }
    let work = |folder: std::path::PathBuf| async move {
        let path = folder.join("package.deb");
        disk.download(deb, &path).await?;
        install_files(disk, vec![&path]).await
    };
    let report = disk.with_scratch(Scratch::Folder, work).await?;
    Ok(report.unwrap_or_else(|| Report::skipped("check mode does not download a package to look at it")))
}

async fn install_files(disk: &Disk<'_>, paths: Vec<&Path>) -> Result<Report, Failure> {
    let mut needed = Vec::new();
    for path in paths {
        let path = Path::new(".").join(path).to_string_lossy().into_owned();
        let show =
            Program::new(&["dpkg-deb", "--show", "--showformat", "${Package}:${Architecture}=${Version}", &path]);
        let wanted = [Wanted::parse(&show.read(&disk.host).await?)?];
        match Database::read(&disk.host, &wanted).await?.installed(&wanted[0]) {
            Some(package) if wanted[0].accepts(&disk.host, &package.version).await? => {}
            _ => needed.push(path),
        }
    }
    if needed.is_empty() {
        return Ok(Report::default());
    }
    transact(disk, installer(&disk.call.args).words(["install"]).operands(needed)).await
}

/// Only apt-get knows whether there is anything to do, so its own account decides `changed`.
async fn transact(disk: &Disk<'_>, program: Program) -> Result<Report, Failure> {
    let policy = disk.call.args.int("policy_rc_d");
    let guarded = policy.map(|status| program.inside(include_str!("apt_policy.sh"), Some(status.to_string())));
    let process = guarded.as_ref().unwrap_or(&program).as_transaction();
    let output = match apt_lists::run_when_unlocked(disk.call, process).await? {
        Some(output) => output,
        None => {
            let mut simulation = program.0.clone();
            simulation.argv.insert(1, "--simulate".into());
            disk.host.probe(simulation).await?
        }
    };
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    if let Some(name) = stderr.lines().find_map(|line| line.strip_prefix("E: Unable to locate package ")) {
        return Err(apt_lists::unknown(name));
    }
    program.checked(output)?;
    if let Some(plan) = plan(&stdout) {
        disk.call.apply(Change::default().showing(Diff::note("", plan))).await?;
    }
    Ok(streams(&stdout, &stderr).into())
}

/// What apt-get said that it would do; `None` if that is nothing.
fn plan(stdout: &str) -> Option<String> {
    let is_summary = |line: &str| line.contains(" upgraded, ") && line.contains(" newly installed, ");
    let is_work = |line: &str| {
        is_summary(line) && !line.starts_with("0 upgraded, 0 newly installed, 0 to remove")
            || line.starts_with("Del ")
            || line.ends_with("not fully installed or removed.")
    };
    let lines: Vec<&str> =
        stdout.lines().filter(|line| !line.starts_with("Reading ") && !line.starts_with("Building ")).collect();
    lines.iter().rposition(|line| is_work(line)).map(|last| lines[..=last].join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_work_is_a_change() {
        for (line, is_change) in [
            ("0 upgraded, 0 newly installed, 0 to remove and 7 not upgraded.", false),
            ("10 upgraded, 0 newly installed, 0 to remove and 0 not upgraded.", true),
            ("0 upgraded, 0 newly installed, 1 downgraded, 0 to remove and 0 not upgraded.", true),
            ("1 not fully installed or removed.", true),
            ("Del old 1.0 [1 kB]", true),
        ] {
            assert_eq!(plan(&format!("Reading package lists...\n{line}\nmore\n")), is_change.then(|| line.into()));
        }
    }
}
