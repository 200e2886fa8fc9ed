//! Passwords from files, scripts and prompts.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::flags::VaultFlags;
use super::session::Session;
use crate::files;
use crate::prompt::ask_secret;
use crate::source::{Diagnostic, without_byte_order_mark};
use crate::vault::{self, DEFAULT_LABEL, Identity, Keyring};

const PROMPT: &str = "prompt";

pub fn login(ask: bool, file: Option<PathBuf>) -> Result<Option<String>, Diagnostic> {
    if ask { Ok(Some(ask_secret("SSH password: ")?)) } else { file.as_deref().map(text_in).transpose() }
}

/// An empty answer stands for the login password that was just typed.
pub fn escalation(ask: bool, file: Option<PathBuf>, typed: Option<&str>) -> Result<Option<String>, Diagnostic> {
    if !ask {
        return file.as_deref().map(text_in).transpose();
    }
    let answer = ask_secret(typed.map_or("BECOME password: ", |_| "BECOME password[defaults to SSH password]: "))?;
    Ok(if answer.is_empty() { typed.map(String::from) } else { Some(answer) })
}

/// Spaces are part of a login password; only line breaks are not.
fn text_in(path: &Path) -> Result<String, Diagnostic> {
    let mut bytes = Vec::new();
    match path {
        _ if path == "-" => drop(std::io::stdin().read_to_end(&mut bytes)?),
        _ if files::is_program(path) => bytes = files::output_of(&std::path::absolute(path)?, &[])?,
        _ => bytes = files::read(path)?,
    }
    let text = String::from_utf8(without_line_breaks(without_byte_order_mark(&bytes)).to_vec());
    let text = text.ok().filter(|text| !text.is_empty());
    text.ok_or_else(|| Diagnostic::new("this gives no password in UTF-8").about(path))
}

fn without_line_breaks(bytes: &[u8]) -> &[u8] {
    let is_text = |byte: &u8| !b"\r\n".contains(byte);
    let span = bytes.iter().position(is_text).zip(bytes.iter().rposition(is_text));
    span.map_or(&[], |(first, last)| &bytes[first..=last])
}

/// From the settings and the flags. With `is_new`, a typed password is asked for twice. `chosen` is the label of
/// the one to encrypt with.
pub fn vault_identities(
    session: &Session,
    flags: &VaultFlags,
    is_new: bool,
    chosen: Option<&str>,
) -> Result<Vec<Identity>, Diagnostic> {
    let defaults = &session.defaults;
    let configured = defaults.vault_password_file.iter().map(|path| path.display().to_string());
    let asked = (flags.ask_vault_pass || defaults.ask_vault_password).then(|| PROMPT.to_owned());
    let labelled = defaults.vault_ids.iter().chain(&flags.vault_id).map(|id| split_id(id));
    let unlabelled: Vec<String> = flags.vault_password_file.iter().cloned().chain(configured).chain(asked).collect();

    let (mut identities, mut failures) = (Vec::new(), Vec::new());
    for (label, source) in labelled.chain(unlabelled.iter().map(|source| (None, source.as_str()))) {
        match vault_identity(session, label, source, is_new, &identities) {
            Ok(identity) => identities.push(identity),
            // Nothing is encrypted with a second choice.
            Err(failure) if is_new && chosen.is_none_or(|chosen| chosen == label_or_default(session, label)) => {
                return Err(failure);
            }
            Err(failure) => failures.push(failure),
        }
    }
    // One of a team's several password files may be missing.
    if let Some(failure) = failures.first().filter(|_| identities.is_empty()) {
        return Err(failure.clone());
    }
    failures.iter().for_each(|failure| crate::warn_user!("a vault password was left out: {failure}"));
    Ok(identities)
}

fn label_or_default<'a>(session: &'a Session, label: Option<&'a str>) -> &'a str {
    label.or(session.defaults.vault_label.as_deref()).unwrap_or(DEFAULT_LABEL)
}

/// `[LABEL@]SOURCE`.
pub fn split_id(id: &str) -> (Option<&str>, &str) {
    id.split_once('@').map_or((None, id), |(label, source)| (Some(label).filter(|label| !label.is_empty()), source))
}

/// A password file may itself be encrypted, with one of the `earlier` passwords.
pub fn vault_identity(
    session: &Session,
    label: Option<&str>,
    source: &str,
    is_new: bool,
    earlier: &[Identity],
) -> Result<Identity, Diagnostic> {
    let name = label_or_default(session, label);
    let password = match source {
        PROMPT => typed_vault_password(label, is_new)?.into_bytes(),
        _ => stored_vault_password(&std::path::absolute(session.config.expand(source))?, name, earlier)?,
    };
    if password.is_empty() {
        return Err(Diagnostic::new("the vault password is empty").about(Path::new(source)));
    }
    Ok(Identity::new(name, password))
}

pub fn ask_for_vault_identity(session: &Session, is_new: bool) -> Result<Identity, Diagnostic> {
    vault_identity(session, None, PROMPT, is_new, &[])
}

fn typed_vault_password(label: Option<&str>, is_new: bool) -> Result<String, Diagnostic> {
    let label = label.map_or(String::new(), |label| format!(" ({label})"));
    let password = ask_secret(&format!("{}Vault password{label}: ", if is_new { "New " } else { "" }))?;
    if is_new && ask_secret(&format!("Confirm New Vault password{label}: "))? != password {
        return Err(Diagnostic::new("the two passwords differ"));
    }
    Ok(password.trim_ascii().to_owned())
}

fn stored_vault_password(path: &Path, label: &str, earlier: &[Identity]) -> Result<Vec<u8>, Diagnostic> {
    if files::is_program(path) {
        let is_client = path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("-client"));
        let arguments = if is_client { &["--vault-id", label][..] } else { &[] };
        return Ok(without_line_breaks(&files::output_of(path, arguments)?).to_vec());
    }
    let bytes = files::read(path)?;
    // To Ansible the mark is part of the password, so neither keeping it nor dropping it is safe.
    if without_byte_order_mark(&bytes) != bytes || bytes.starts_with(b"\xff\xfe") {
        let error = Diagnostic::new("this vault password file starts with a byte-order mark").about(path);
        return Err(error.help("save it as UTF-8 without one; first rekey any vault that Ansible encrypted with it"));
    }
    if vault::is_encrypted(&bytes) {
        let password = Keyring::new(earlier.to_vec(), false).decrypt(&bytes).map_err(|error| error.about(path))?;
        return Ok(without_line_breaks(&password).to_vec());
    }
    Ok(bytes.trim_ascii().to_vec())
}
