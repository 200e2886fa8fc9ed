//! An account's home folder, and its SSH key.

use std::path::{Path, PathBuf};

use super::accounts::Record;
use super::program::Program;
use crate::host::{Attributes, Content, Write};
use crate::map;
use crate::modules::files::{Disk, Scratch, folder_of};
use crate::modules::{Change, Failure, Parameter, Type};
use crate::value::Map;

pub const KEY_PARAMETERS: &[Parameter] = &[
    Parameter::new("generate_ssh_key", Type::Bool, "Make an SSH key if there is none.").default("false"),
    Parameter::new("ssh_key_type", Type::Text, "Its type.").default("rsa"),
    Parameter::new("ssh_key_bits", Type::Int, "Its size."),
    Parameter::new("ssh_key_file", Type::Text, "Its path, from the home folder. By default `.ssh/id_TYPE`."),
    Parameter::new("ssh_key_comment", Type::Text, "Its comment."),
    Parameter::unsupported("ssh_key_passphrase", Type::Text).default("").secret(),
];

pub fn owned_by(user: &Record, mode: u32) -> Attributes {
    Attributes { uid: user.id(), gid: user.group_id(), ..Attributes::mode(mode) }
}

/// Creates the home of an account that has lost it or never had one.
pub async fn enforce(disk: &Disk<'_>, user: &Record) -> Result<(), Failure> {
    let (call, home) = (disk.call, user.home());
    if !call.args.flag("create_home") || home.is_empty() || disk.host.inspect(home, false, None).await?.is_some() {
        return Ok(());
    }
    let settings = disk.host.read_text("/etc/login.defs").await?.unwrap_or_default();
    let setting = |name: &str| {
        let value =
            settings.lines().find_map(|line| line.strip_prefix(name).filter(|rest| rest.starts_with([' ', '\t'])));
        u32::from_str_radix(value?.trim(), 8).ok()
    };
    let mode = setting("HOME_MODE").unwrap_or(0o777 & !setting("UMASK").unwrap_or(0o022));
    let folder = |path: &Path, attributes| Write::Directory { path: path.into(), attributes };
    let writes =
        vec![folder(folder_of(home.as_ref()), Attributes::default()), folder(home.as_ref(), Attributes::mode(0o700))];
    call.apply(Change { writes, diff: None }).await?;
    let skeleton = &disk.optional_path("skeleton").await?.unwrap_or_else(|| "/etc/skel".into());
    if disk.is_directory(skeleton).await? {
        Program::new(&["cp", "-RPp"]).operands([&format!("{}/.", skeleton.display()), home]).apply(call).await?;
    }
    Program::new(&["chown", "-Rh"])
        .operands([&format!("{}:{}", user.field(2), user.field(3)), home])
        .apply(call)
        .await?;
    call.apply(Write::Attributes { path: home.into(), follow: false, attributes: Attributes::mode(mode) })
        .await
        .map(drop)
}

/// Makes the key if the task asks for one, and returns what describes it.
pub async fn key(disk: &Disk<'_>, user: &Record) -> Result<Map, Failure> {
    let args = &disk.call.args;
    if !args.flag("generate_ssh_key") {
        return Ok(Map::new());
    }
    let usual = format!(".ssh/id_{}", args.required_text("ssh_key_type")?);
    let private = Path::new(user.home()).join(disk.optional_path("ssh_key_file").await?.unwrap_or(usual.into()));
    let public = private.with_added_extension("pub");
    let (has_private, has_public) = tokio::try_join!(disk.host.stat(&private), disk.host.stat(&public))?;
    if args.flag("force") || has_private.or(has_public).is_none() {
        disk.call
            .apply(Write::Directory { path: folder_of(&private).into(), attributes: owned_by(user, 0o700) })
            .await?;
        // Made elsewhere and then put in place, because ssh-keygen would follow a link that the user left there.
        let places = [(&private, 0o600), (&public, 0o644)];
        disk.with_scratch(Scratch::Folder, |folder| generate(disk, user, folder.join("key"), places)).await?;
    }
    let fingerprint = disk.ask(&["ssh-keygen", "-l", "-f"], &private).await?;
    let text = disk.host.read_text(&public).await?;
    let [fingerprint, text] = [fingerprint, text].map(|text| text.map(|text| text.trim().to_owned()));
    Ok(map! { "ssh_key_file" => private, "ssh_fingerprint" => fingerprint, "ssh_public_key" => text })
}

async fn generate(disk: &Disk<'_>, user: &Record, key: PathBuf, places: [(&PathBuf, u32); 2]) -> Result<(), Failure> {
    let args = &disk.call.args;
    let usual_comment = format!("ansible-generated on {}", disk.identity().await?.nodename);
    let program = Program::new(&["ssh-keygen", "-N", "", "-t", args.required_text("ssh_key_type")?])
        .option("-b", args.int("ssh_key_bits").filter(|bits| *bits > 0))
        .words(["-C", args.text("ssh_key_comment").unwrap_or(&usual_comment)])
        .option("-f", Some(key.display()));
    program.apply(disk.call).await?;
    for (made, (path, mode)) in [key.clone(), key.with_added_extension("pub")].into_iter().zip(places) {
        let content = Content::Staged(made);
        disk.call.apply(Write::File { path: path.clone(), content, attributes: owned_by(user, mode) }).await?;
    }
    Ok(())
}
