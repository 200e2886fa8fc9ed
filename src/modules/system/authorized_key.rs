use std::collections::BTreeSet;
use std::path::Path;

use super::accounts::{Database, Record};
use super::user_home::owned_by;
use crate::host::{FileKind, Write};
use crate::modules::files::{Disk, TextFile, folder_of};
use crate::modules::{Arguments, Call, Change, Diff, Failure, Module, Parameter, Report, Type};
use crate::value::bytes_from_text;

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("user", Type::Text, "The account.").required(),
    Parameter::new("key", Type::Text, "Public keys, one a line, or an `https://` or `file://` address of them.").required(),
    Parameter::new("state", Type::Text, "Whether they should be there.").choices(&["absent", "present"]).default("present"),
    Parameter::new("exclusive", Type::Bool, "Remove every other key.").default("false"),
    Parameter::new("key_options", Type::Text, "Options to put before each key."),
    Parameter::new("comment", Type::Text, "A comment to put after each key."),
    Parameter::new("path", Type::Text, "The file. By default, `.ssh/authorized_keys` in the user's home."),
    Parameter::new("manage_dir", Type::Bool, "Create the file's folder, and make it the user's own.").default("true"),
    Parameter::new("follow", Type::Bool, "Write through a link instead of replacing it.").default("false"),
    Parameter::new("validate_certs", Type::Bool, "Check the certificate of the address.").default("true"),
];

pub static MODULE: Module =
    Module::new("ansible.posix.authorized_key", "Adds or removes SSH keys of an account.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, &Disk::of(call).await?);
    let name = args.required_text("user")?;
    let user = disk.accounts.named(Database::Users, name).await?;
    let path = match (disk.optional_path("path").await?, &user) {
        (Some(path), _) if user.is_some() || call.check_mode() => path,
        (None, Some(user)) => Path::new(user.home()).join(".ssh/authorized_keys"),
        _ => {
            return Err(Failure::new(format!(
                "Failed to lookup user {name}; in check mode, it must exist or `path` be given"
            )));
        }
    };
    let file = TextFile::open(disk, &path).await?;
    // The new file is the user's to read, so it must not be made from one that is somebody else's.
    let is_foreign = file.stat.as_ref().is_some_and(|stat| Some(stat.uid) != user.as_ref().and_then(Record::id));
    if file.path != path && is_foreign && !args.flag("follow") {
        return Err(Failure::new(format!(
            "{} is a link to a file that {name} does not own; set `follow` to write through it",
            path.display()
        )));
    }
    let text = with_keys(&file.text, &given_keys(disk).await?, args)?;
    if !text.lines().eq(file.text.lines()) {
        let target = if args.flag("follow") { &file.path } else { &path };
        let mut writes = Vec::new();
        if let Some(user) = &user {
            writes.extend(folder_writes(disk, folder_of(&path), user).await?);
            writes.extend(Change::file(target, bytes_from_text(&text), owned_by(user, 0o600)).writes);
        }
        call.apply(Change { writes, diff: Some(Diff::of_file(target, file.text.as_bytes(), text.as_bytes())) }).await?;
    }
    let echoed = PARAMETERS.iter().map(|parameter| (parameter.name, args.get(parameter.name)));
    let mut report = Report::from(echoed.collect::<crate::value::Map>());
    if args.get("path").is_some() {
        report.values.update(&disk.report(&path, file.stat).await?.values);
    }
    Ok(report.with("keyfile", path))
}

async fn folder_writes(disk: &Disk<'_>, folder: &Path, user: &Record) -> Result<Vec<Write>, Failure> {
    if !disk.call.args.flag("manage_dir") {
        return Ok(Vec::new());
    }
    let attributes = owned_by(user, 0o700);
    let kind = disk.host.inspect(folder, false, None).await?.map(|stat| stat.kind);
    // The user could point a link at a folder of somebody else's, and be given it.
    if kind == Some(FileKind::Link) && !disk.call.args.flag("follow") {
        return Err(Failure::new(format!("{} is a link; set `follow` to write through it", folder.display())));
    }
    Ok(vec![
        Write::Directory { path: folder.into(), attributes: Default::default() },
        Write::Attributes { path: folder.into(), follow: kind == Some(FileKind::Link), attributes },
    ])
}

async fn given_keys(disk: &Disk<'_>) -> Result<String, Failure> {
    let key = disk.call.args.required_text("key")?;
    if !["file://", "http://", "https://"].iter().any(|scheme| key.starts_with(scheme)) {
        return Ok(key.into());
    }
    Ok(String::from_utf8_lossy(&disk.read_url(key).await?).into_owned())
}

#[derive(Debug, Clone, Copy)]
struct Key<'a> {
    options: &'a str,
    kind: &'a str,
    blob: &'a str,
    comment: &'a str,
}

/// Splits at a separator that is outside double quotes.
fn split_unquoted(text: &str, is_separator: fn(char) -> bool) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut previous) = (false, ' ');
    text.split(move |letter| {
        is_quoted ^= letter == '"' && previous != '\\';
        previous = letter;
        !is_quoted && is_separator(letter)
    })
}

impl<'a> Key<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let word = |text: &'a str| {
            let word = split_unquoted(text, char::is_whitespace).next().unwrap_or_default();
            (word, text[word.len()..].trim_start())
        };
        let is_kind = |word: &str| {
            ["ssh-", "ecdsa-", "sk-", "rsa-sha2-", "webauthn-"].iter().any(|start| word.starts_with(start))
        };
        let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
        let (options, rest) = if is_kind(line) { ("", line) } else { word(line) };
        let (kind, rest) = word(rest);
        let (blob, comment) = word(rest);
        (is_kind(kind) && !blob.is_empty()).then_some(Self { options, kind, blob, comment })
    }

    fn is_same(&self, other: &Self) -> bool {
        let options = |key: &Self| split_unquoted(key.options, |letter| letter == ',').collect::<BTreeSet<_>>();
        self.kind == other.kind
            && self.comment.split_whitespace().eq(other.comment.split_whitespace())
            && options(self) == options(other)
    }

    fn line(&self) -> String {
        format!("{} {} {} {}", self.options, self.kind, self.blob, self.comment).trim_start().into()
    }
}

fn with_keys(text: &str, given: &str, args: &Arguments) -> Result<String, Failure> {
    if [args.text("key_options"), args.text("comment")].into_iter().flatten().any(|text| text.trim().contains('\n')) {
        return Err(Failure::invalid("key_options and comment must each be one line"));
    }
    let mut keys = indexmap::IndexMap::new();
    for line in given.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let key = Key::parse(line).ok_or_else(|| Failure::new(format!("invalid key specified: {line}")))?;
        let [options, comment] = [("key_options", key.options), ("comment", key.comment)]
            .map(|(name, own)| args.text(name).unwrap_or(own).trim());
        keys.insert(key.blob, Key { options, comment, ..key });
    }
    let is_present = args.text("state") == Some("present");
    let mut missing = if is_present { keys.clone() } else { Default::default() };
    let mut lines = Vec::new();
    for line in text.lines() {
        match Key::parse(line).map(|old| (old, keys.contains_key(old.blob))) {
            Some((old, true)) if missing.get(old.blob).is_some_and(|new| new.is_same(&old)) => {
                missing.shift_remove(old.blob);
                lines.push(line.to_owned());
            }
            Some((_, true)) => {}
            _ if is_present && args.flag("exclusive") => {}
            _ => lines.push(line.to_owned()),
        }
    }
    Ok(lines.into_iter().chain(missing.values().map(Key::line)).map(|line| line + "\n").collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_in_options_hide_blanks_and_commas() {
        let key = Key::parse(r#"no-pty,command="echo \" ssh-rsa, x" ssh-ed25519 AAAA it's "me"#).unwrap();
        assert_eq!((key.kind, key.blob, key.comment), ("ssh-ed25519", "AAAA", r#"it's "me"#));
        assert!(key.is_same(&Key { options: r#"command="echo \" ssh-rsa, x",no-pty"#, ..key }));
        assert!(key.is_same(&Key { comment: "it's \t \"me", ..key }));
        for line in ["", "# ssh-rsa AAAA", "ssh-rsa", "some words here"] {
            assert!(Key::parse(line).is_none(), "{line}");
        }
    }
}
