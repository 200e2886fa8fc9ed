//! `quorate init`: a k3s project that is ready for git and CI.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use fs_err::os::unix::fs::OpenOptionsExt;

use super::flags::VaultFlags;
use super::session::Session;
use super::{Failure, passwords, print};
use crate::executor::Status;
use crate::files;
use crate::source::Diagnostic;
use crate::vault::Identity;

const SAMPLE: &str = include_str!("../../inventory.sample.yml");
const INVENTORY: &str = "inventory.yml";
const PASSWORD: &str = ".secrets/vault-password";
const GITHUB: &[(&str, &str)] = &[
    (".github/workflows/k3s.yml", include_str!("../../templates/github/k3s.yml")),
    (".github/actions/quorate/action.yml", include_str!("../../templates/github/action.yml")),
];
const GITLAB: &[(&str, &str)] = &[(".gitlab-ci.yml", include_str!("../../templates/gitlab-ci.yml"))];

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Where to write the project
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Whose workflow to write
    #[arg(long, default_value = "github")]
    ci: Service,
    /// Also copy out the built-in playbooks and roles, for editing
    #[arg(long)]
    roles: bool,
    #[command(flatten)]
    vault: VaultFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Service {
    Github,
    Gitlab,
    None,
}

struct Project {
    folder: PathBuf,
    /// A line for each file.
    account: String,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let mut project = Project { folder: arguments.folder, account: String::new() };
    // An inventory that is there may belong to a cluster, which has its token already.
    if project.has(INVENTORY) {
        project.add(INVENTORY, "")?;
    } else {
        let identity = identity(&mut project, &arguments.vault)?;
        project.add(INVENTORY, inventory(&identity.encrypt(random_secret()?.as_bytes(), None)))?;
    }
    let password = if project.has(PASSWORD) { format!("vault_password_file = {PASSWORD}\n") } else { String::new() };
    let settings = format!("[defaults]\ninventory = {INVENTORY}\n{password}");
    let had_settings = project.has("ansible.cfg");
    project.add("ansible.cfg", settings)?;

    let playbook = if arguments.roles { "playbooks/site.yml" } else { "k3s.site" };
    let workflows = match arguments.ci {
        Service::Github => GITHUB,
        Service::Gitlab => GITLAB,
        Service::None => &[],
    };
    workflows.iter().try_for_each(|(name, text)| project.add(name, text.replace("k3s.site", playbook)))?;
    if arguments.roles {
        files::built_in_files().into_iter().try_for_each(|(name, bytes)| project.add(name, bytes))?;
    }

    let mut flags = if had_settings { format!(" -i {INVENTORY}") } else { String::new() };
    let mut advice = String::new();
    if project.has(PASSWORD) {
        flags.extend(had_settings.then(|| format!(" --vault-password-file {PASSWORD}")));
        advice = format!("Keep a copy of {PASSWORD}: git ignores it, and the token cannot be read without it.\n");
    }
    let next = format!("quorate run {playbook}{flags} --check --diff");
    print(format!(
        "{}\n{advice}Put your hosts into {INVENTORY}. Then, in the project's folder:\n  {next}\n",
        project.account
    ))?;
    Ok(Status::Success)
}

/// The user's own password if there is one, and otherwise the project's.
fn identity(project: &mut Project, flags: &VaultFlags) -> Result<Identity, Failure> {
    let mut session = Session::configured()?;
    // Another project's password, which the current folder's settings name, is not this one's.
    session.defaults.vault_password_file.take_if(|path| path.ends_with(PASSWORD));
    match &passwords::vault_identities(&session, flags, true, None)?[..] {
        [] => {}
        [identity] => return Ok(identity.clone()),
        _ => return Err(Failure::options(Diagnostic::new("there are several vault passwords").help("give only one"))),
    }
    // Its own folder, so that it is ignored whatever the project's .gitignore says.
    project.add(".secrets/.gitignore", "*\n")?;
    project.add(PASSWORD, random_secret()? + "\n")?;
    Ok(passwords::vault_identity(&session, None, &project.folder.join(PASSWORD).to_string_lossy(), true, &[])?)
}

fn random_secret() -> io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

/// The sample, with the token in place of its advice on one.
fn inventory(envelope: &str) -> String {
    let token: String = envelope.lines().map(|line| format!("      {line}\n")).collect();
    let paragraph = |text: &str| match text.contains("token:") {
        true => format!("    # Made at random for this project.\n    token: !vault |\n{}", token.trim_end()),
        false => text.replace("Copy this to inventory.yml and put", "Put"),
    };
    SAMPLE.split("\n\n").map(paragraph).collect::<Vec<_>>().join("\n\n")
}

impl Project {
    fn has(&self, name: &str) -> bool {
        self.folder.join(name).symlink_metadata().is_ok()
    }

    /// Whatever has that name stays as it is, be it a link that leads nowhere.
    fn add(&mut self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        let (name, path) = (name.as_ref(), self.folder.join(&name));
        path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        let mode = if name == PASSWORD { 0o600 } else { 0o666 };
        let verb = match fs_err::OpenOptions::new().write(true).create_new(true).mode(mode).open(&path) {
            Ok(mut file) => {
                file.write_all(bytes.as_ref()).inspect_err(|_| drop(fs_err::remove_file(&path))).map(|()| "wrote")?
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => "kept ",
            Err(error) => return Err(error),
        };
        self.account += &format!("{verb} {}\n", files::normalize(&path).display());
        Ok(())
    }
}
