use std::path::PathBuf;

use super::openpgp::{self, Key, KeyId};
use super::program::{Program, comma_separated};
use crate::host::{Content, Write};
use crate::modules::files::{Disk, Scratch};
use crate::modules::{Call, Change, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("key", Type::Text, "A URL, a file on the host, or the id of a key that rpm has.").required(),
    Parameter::PRESENCE,
    Parameter::new("fingerprint", Type::List, "The key must have one of these fingerprints."),
    Parameter::new("validate_certs", Type::Bool, "Check the certificate of the URL.").default("true"),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.rpm_key", "Adds or removes a signing key of rpm.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (disk, key) = (Disk::of(call).await?, call.args.required_text("key")?);
    let (ids, data) = match KeyId::parse(key) {
        Ok(id) => (vec![id], None),
        Err(_) => {
            let data =
                if key.contains("://") { disk.read_url(key).await } else { disk.read_existing(key.as_ref()).await }?;
            if !openpgp::is_armored(&data) {
                return Err(Failure::new(format!("{key} is not an armored OpenPGP public key")));
            }
            let keys = openpgp::keys(&data)?;
            check_fingerprints(call, &keys)?;
            (keys.into_iter().filter(|key| key.is_primary).map(|key| key.fingerprint).collect(), Some(data))
        }
    };
    let installed = installed(&disk).await?;
    let holds = |keys: &[Key], id: &KeyId| keys.iter().any(|key| id.names(&key.fingerprint));
    if call.args.text("state") == Some("absent") {
        for (package, _) in installed.iter().filter(|(_, keys)| ids.iter().any(|id| holds(keys, id))) {
            Program::new(&["rpm", "--erase", "--allmatches", package]).apply(call).await?;
        }
    } else if !ids.iter().all(|id| installed.iter().any(|(_, keys)| holds(keys, id))) {
        let data = data.ok_or_else(|| Failure::new(format!("rpm has no key {key}; give its file or URL")))?;
        import(&disk, data).await?;
    }
    Ok(Report::default())
}

fn check_fingerprints(call: &Call<'_>, keys: &[Key]) -> Result<(), Failure> {
    let wanted: Vec<KeyId> =
        comma_separated(&call.args, "fingerprint").iter().map(|text| KeyId::parse(text)).collect::<Result<_, _>>()?;
    if wanted.is_empty() || keys.iter().any(|key| wanted.contains(&key.fingerprint)) {
        return Ok(());
    }
    let seen: Vec<&str> = keys.iter().map(|key| key.fingerprint.0.as_str()).collect();
    Err(Failure::new(format!("the key does not have the given fingerprint, but {}", seen.join(", "))))
}

/// rpm keeps each key as a package, whose description is the key.
async fn installed(disk: &Disk<'_>) -> Result<Vec<(String, Vec<Key>)>, Failure> {
    let query =
        Program::new(&["rpm", "--query", "gpg-pubkey", "--queryformat", "\x1e%{NAME}-%{VERSION}\n%{DESCRIPTION}"]);
    let output = disk.host.probe(query.0.clone()).await?;
    if output.stdout_text().contains("gpg-pubkey is not installed") {
        return Ok(Vec::new());
    }
    let listing = query.checked(output)?.stdout_text();
    let packages = listing.split('\x1e').filter_map(|entry| entry.split_once('\n'));
    Ok(packages.map(|(package, key)| (package.into(), openpgp::keys(key.as_bytes()).unwrap_or_default())).collect())
}

async fn import(disk: &Disk<'_>, data: Vec<u8>) -> Result<(), Failure> {
    let work = |folder: PathBuf| async move {
        let path = folder.join("key");
        let import = Program::new(&["rpm", "--import", &path.to_string_lossy()]);
        disk.call.prepare(Write::File { path, content: Content::Bytes(data), attributes: Default::default() }).await?;
        import.prepare(disk.call).await
    };
    disk.with_scratch(Scratch::Folder, work).await?;
    disk.call.apply(Change::default()).await.map(drop)
}
