//! `quorate vault`, or `ansible-vault`.

mod pager;
mod storage;
mod strings;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::{ArgAction, Args, Subcommand};

use super::flags::VaultFlags;
use super::session::Session;
use super::{Failure, note, passwords};
use crate::executor::Status;
use crate::source::Diagnostic;
use crate::vault::{Identity, Keyring, is_encrypted};
use storage::Access;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The label of the password to encrypt with, if there are several
    #[arg(long, value_name = "LABEL", global = true)]
    encrypt_vault_id: Option<String>,
    #[arg(short, long, action = ArgAction::Count, global = true, hide = true)]
    verbose: u8,
    #[command(flatten)]
    passwords: VaultFlags,
}

#[derive(Subcommand)]
enum Action {
    /// Write a new encrypted file in the editor
    Create {
        file: PathBuf,
        /// Start the editor even without a terminal
        #[arg(long)]
        skip_tty_check: bool,
    },
    /// Change encrypted files in the editor
    Edit {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Print encrypted files
    View {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Encrypt files in place
    Encrypt(Conversion),
    /// Decrypt files in place
    Decrypt(Conversion),
    /// Encrypt values, to paste into a YAML file
    #[command(name = "encrypt_string")]
    EncryptString(strings::Arguments),
    /// Encrypt files again, with another password
    Rekey {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The new password, as [LABEL@]SOURCE
        #[arg(long, value_name = "ID")]
        new_vault_id: Option<String>,
        /// A file that holds the new password, or a script that prints it
        #[arg(long, value_name = "FILE", conflicts_with = "new_vault_id")]
        new_vault_password_file: Option<String>,
    },
}

#[derive(Args)]
struct Conversion {
    /// "-" is standard input
    #[arg(default_value = storage::STANDARD_STREAM)]
    files: Vec<PathBuf>,
    /// Write the result of one file here instead; "-" is standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

struct Vault {
    session: Session,
    passwords: VaultFlags,
    /// The label of the password to encrypt with.
    label: Option<String>,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let session = Session::configured()?;
    let label = arguments.encrypt_vault_id.or(session.defaults.encrypt_vault_id.clone());
    let vault = Vault { session, passwords: arguments.passwords, label };
    match arguments.action {
        Action::Create { file, skip_tty_check } => vault.create(&file, skip_tty_check),
        Action::Edit { files } => vault.edit(&files),
        Action::View { files } => vault.view(&files),
        Action::Encrypt(conversion) => vault.encrypt(&conversion),
        Action::Decrypt(conversion) => vault.decrypt(&conversion),
        Action::EncryptString(arguments) => strings::run(&vault, arguments),
        Action::Rekey { files, new_vault_id, new_vault_password_file } => {
            let file = new_vault_password_file.as_deref().map(|file| (None, file));
            vault.rekey(&files, new_vault_id.as_deref().map(passwords::split_id).or(file))
        }
    }?;
    Ok(Status::Success)
}

impl Vault {
    fn create(&self, file: &Path, skip_tty_check: bool) -> Result<(), Failure> {
        if !skip_tty_check && !std::io::stdout().is_terminal() {
            let error = Diagnostic::new("there is no terminal for the editor");
            return Err(Failure::options(error.help("add --skip-tty-check if it needs none")));
        }
        if file.exists() {
            return Err(Diagnostic::new("this file exists already").about(file).help("use 'edit'").into());
        }
        let identity = self.encrypting_identity()?;
        let text = storage::edit(self.session.defaults.editor.as_deref(), file, &[])?;
        file.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        Ok(storage::write(file, &self.seal(&identity, &text), Access::Private)?)
    }

    fn edit(&self, files: &[PathBuf]) -> Result<(), Failure> {
        let keyring = self.keyring(false)?;
        let chosen = self.label.as_ref().map(|_| self.choose(keyring.identities())).transpose()?;
        for file in files {
            let (before, identity) = open(&keyring, file)?;
            let after = storage::edit(self.session.defaults.editor.as_deref(), file, &before)?;
            if after != before {
                storage::write(file, &self.seal(chosen.as_ref().unwrap_or(&identity), &after), Access::AsBefore)?;
            }
        }
        Ok(())
    }

    fn view(&self, files: &[PathBuf]) -> Result<(), Failure> {
        let keyring = self.keyring(false)?;
        files
            .iter()
            .try_for_each(|file| Ok(pager::show(self.session.defaults.pager.as_deref(), &open(&keyring, file)?.0)?))
    }

    fn encrypt(&self, conversion: &Conversion) -> Result<(), Failure> {
        let identity = self.encrypting_identity()?;
        conversion.apply("Encryption", Access::Private, |file| match storage::read(file)? {
            bytes if is_encrypted(&bytes) => Err(Diagnostic::new("this is encrypted already").about(file)),
            bytes => Ok(self.seal(&identity, &bytes)),
        })
    }

    fn decrypt(&self, conversion: &Conversion) -> Result<(), Failure> {
        let keyring = self.keyring(false)?;
        conversion.apply("Decryption", Access::Private, |file| Ok(open(&keyring, file)?.0))
    }

    /// `new` is the label and the source of the new password.
    fn rekey(&self, files: &[PathBuf], new: Option<(Option<&str>, &str)>) -> Result<(), Failure> {
        let keyring = self.keyring(false)?;
        let identity = match new {
            Some((label, source)) => passwords::vault_identity(&self.session, label, source, true, &[])?,
            None if self.label.is_some() => self.choose(keyring.identities())?,
            None => passwords::ask_for_vault_identity(&self.session, true)?,
        };
        let conversion = Conversion { files: files.to_vec(), output: None };
        conversion.apply("Rekey", Access::AsBefore, |file| Ok(self.seal(&identity, &open(&keyring, file)?.0)))
    }

    /// Asks for a password if none is given.
    fn keyring(&self, is_new: bool) -> Result<Keyring, Diagnostic> {
        let mut identities =
            passwords::vault_identities(&self.session, &self.passwords, is_new, self.label.as_deref())?;
        if identities.is_empty() {
            identities.push(passwords::ask_for_vault_identity(&self.session, is_new)?);
        }
        Ok(Keyring::new(identities, self.session.defaults.vault_id_match))
    }

    fn encrypting_identity(&self) -> Result<Identity, Failure> {
        self.choose(self.keyring(true)?.identities())
    }

    fn choose(&self, identities: &[Identity]) -> Result<Identity, Failure> {
        let labels = Vec::from_iter(identities.iter().map(|identity| identity.label.as_str())).join(", ");
        let error = |problem: &str| Diagnostic::new(problem).help(format!("give --encrypt-vault-id one of: {labels}"));
        match (&self.label, identities) {
            (None, [only]) => Ok(only.clone()),
            (None, _) => Err(Failure::options(error("it is not clear which password to encrypt with"))),
            (Some(label), _) => {
                let chosen = identities.iter().find(|identity| identity.label == *label);
                Ok(chosen.ok_or_else(|| error(&format!("no password has the label '{label}'")))?.clone())
            }
        }
    }

    fn seal(&self, identity: &Identity, plaintext: &[u8]) -> Vec<u8> {
        identity.encrypt(plaintext, self.session.defaults.encrypt_salt.as_deref().map(str::as_bytes)).into_bytes()
    }
}

fn open(keyring: &Keyring, file: &Path) -> Result<(Vec<u8>, Identity), Diagnostic> {
    keyring.open(&storage::read(file)?).map_err(|error| error.about(file))
}

impl Conversion {
    /// Converts every file before it writes any, so that one bad file leaves them all as they were.
    fn apply(
        &self,
        what: &str,
        access: Access,
        convert: impl Fn(&Path) -> Result<Vec<u8>, Diagnostic>,
    ) -> Result<(), Failure> {
        if self.output.is_some() && self.files.len() > 1 {
            return Err(Failure::options(Diagnostic::new("--output takes the result of one file only")));
        }
        let results = self.files.iter().map(|file| convert(file)).collect::<Result<Vec<_>, _>>()?;
        for (file, result) in self.files.iter().zip(results) {
            storage::write(self.output.as_ref().unwrap_or(file), &result, access)?;
        }
        if std::io::stdout().is_terminal() {
            note(&format!("{what} successful"));
        }
        Ok(())
    }
}
