use std::collections::BTreeSet;
use std::path::Path;

use futures_util::future::{try_join_all, try_join3};

use super::program::Program;
use crate::host::FileKind;
use crate::modules::files::{Disk, Permissions, TextFile};
use crate::modules::process::words;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The kernel module.").required(),
    Parameter::new("state", Type::Text, "Whether it should be loaded now.")
        .choices(&["absent", "present"])
        .default("present"),
    Parameter::new("params", Type::Text, "Its parameters, as `name=value` words.").default(""),
    Parameter::new("persistent", Type::Text, "Whether it should be loaded at boot. `disabled` leaves that alone.")
        .choices(&["disabled", "absent", "present"])
        .default("disabled"),
];

pub static MODULE: Module =
    Module::new("community.general.modprobe", "Loads or unloads a kernel module.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

const LOADED_AT_BOOT: &str = "/etc/modules-load.d";
const OPTIONS: &str = "/etc/modprobe.d";

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    let (name, params, state) =
        (args.required_text("name")?, args.required_text("params")?, args.required_text("state")?);
    if name.is_empty() || name.starts_with('-') || name.contains(|letter: char| letter == '/' || letter.is_whitespace())
    {
        return Err(Failure::invalid(format!("'{name}' is not the name of a kernel module")));
    }
    let disk = &Disk::of(call).await?;
    let (is_loaded, boot_files, option_files) =
        try_join3(is_loaded(disk, name), settings(disk, LOADED_AT_BOOT), settings(disk, OPTIONS)).await?;
    let program = match (state, is_loaded) {
        ("present", false) => Some(Program::new(&["modprobe", name]).words(words::split(params)?)),
        ("absent", true) => Some(Program::new(&["modprobe", "-r", name])),
        _ => None,
    };
    if let Some(program) = program {
        if call.check_mode() {
            // A dry run fails for a module that is unknown or built in.
            program.clone().words(["-n"]).read(&disk.host).await?;
        }
        program.apply(call).await?;
    }
    if args.text("persistent") != Some("disabled") {
        let is_wanted = args.text("persistent") == Some("present");
        let loads =
            |line: &str| (line.split(['#', ';']).next().map(str::trim) == Some(name)).then(|| vec![name.to_owned()]);
        let own = |folder: &str| Path::new(folder).join(format!("{name}.conf"));
        keep(disk, &boot_files, &own(LOADED_AT_BOOT), "", is_wanted.then_some(name).into_iter().collect(), loads)
            .await?;
        let sets = |line: &str| {
            let mut words = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';']));
            (words.next() == Some("options") && words.next() == Some(name)).then(|| words.map(String::from).collect())
        };
        let wanted = params.split_whitespace().filter(|_| is_wanted).collect();
        keep(disk, &option_files, &own(OPTIONS), &format!("options {name} "), wanted, sets).await?;
    }
    Ok(Report::default().with("name", name).with("params", params).with("state", state))
}

/// A module that is built into the kernel counts.
async fn is_loaded(disk: &Disk<'_>, name: &str) -> Result<bool, Failure> {
    let is_named = |other: &str| other.replace('-', "_") == name.replace('-', "_");
    let loaded = disk.host.read_text("/proc/modules").await?.unwrap_or_default();
    if loaded.lines().filter_map(|line| line.split(' ').next()).any(is_named) {
        return Ok(true);
    }
    let list = format!("/lib/modules/{}/modules.builtin", disk.identity().await?.release);
    let built_in = disk.host.read_text(list).await?.unwrap_or_default();
    Ok(built_in.lines().filter_map(|path| path.rsplit('/').next()?.strip_suffix(".ko")).any(is_named))
}

/// The files of a folder that the system reads at boot; none unless the task says `persistent`.
async fn settings(disk: &Disk<'_>, folder: &str) -> Result<Vec<TextFile>, Failure> {
    if disk.call.args.text("persistent") == Some("disabled") {
        return Ok(Vec::new());
    }
    let entries = disk.host.list(folder).await?.into_iter().filter(|entry| entry.stat.kind != FileKind::Directory);
    let paths = entries
        .map(|entry| Path::new(folder).join(entry.path))
        .filter(|path| path.extension() == Some("conf".as_ref()));
    try_join_all(paths.map(|path| async move { TextFile::open(disk, &path).await })).await
}

/// Makes `files` state exactly `wanted`. If they state anything else, those lines are commented
/// out and `own` gets one line for each word. `stated` gives the words of a line about the module.
async fn keep(
    disk: &Disk<'_>,
    files: &[TextFile],
    own: &Path,
    prefix: &str,
    wanted: Vec<&str>,
    stated: impl Fn(&str) -> Option<Vec<String>>,
) -> Result<(), Failure> {
    let current: BTreeSet<String> =
        files.iter().flat_map(|file| file.text.lines()).filter_map(&stated).flatten().collect();
    if current == wanted.iter().map(|word| word.to_string()).collect() {
        return Ok(());
    }
    let own = TextFile::open(disk, own).await?;
    for file in files.iter().filter(|file| file.path != own.path).chain([&own]) {
        let is_replaced = file.path == own.path && !wanted.is_empty();
        let mut lines: Vec<String> = Vec::new();
        for line in file.text.lines() {
            match stated(line) {
                Some(_) if is_replaced => {}
                Some(_) => lines.push(format!("#{line}\n")),
                None => lines.push(format!("{line}\n")),
            }
        }
        lines.extend(wanted.iter().filter(|_| is_replaced).map(|word| format!("{prefix}{word}\n")));
        if is_replaced || file.text.lines().any(|line| stated(line).is_some()) {
            file.write(disk, &lines.concat(), &Permissions::default()).await?;
        }
    }
    Ok(())
}
