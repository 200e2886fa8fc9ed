use super::openpgp::{self, KeyId};
use super::program::Program;
use crate::modules::files::Disk;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("id", Type::Text, "The key's id or fingerprint. With it, a known key is not fetched again."),
    Parameter::new("url", Type::Text, "Where the host fetches the key."),
    Parameter::new("data", Type::Text, "The key itself."),
    Parameter::new("file", Type::Text, "A file on the host that holds the key."),
    Parameter::new("keyserver", Type::Text, "A key server to ask for `id`."),
    Parameter::new("keyring", Type::Text, "The keyring file, if not apt's own."),
    Parameter::PRESENCE,
    Parameter::new("validate_certs", Type::Bool, "Check the certificate of `url`.").default("true"),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.apt_key", "Adds or removes a signing key with `apt-key`.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, Disk::of(call).await?);
    args.at_most_one_of(&["data", "file", "keyserver", "url"])?;
    let mut data = None;
    let id = match args.text("id").filter(|id| !id.is_empty()) {
        Some(id) => KeyId::parse(id)?,
        None => KeyId(openpgp::keys(data.insert(key_data(&disk).await?))?[0].fingerprint.last(16).into()),
    };
    let is_present = args.text("state") == Some("present");
    let is_among = |known: &[String]| known.iter().any(|other| other == id.last(16));
    let before = known_ids(&disk, id.last(16).len()).await?;
    let report = Report::default()
        .with("id", args.text("id").unwrap_or(&id.0))
        .with("key_id", id.0.as_str())
        .with("fp", id.last(16))
        .with("short_id", id.last(8))
        .with("before", before.clone());
    if is_among(&before) == is_present {
        return Ok(report);
    }
    let apt_key = apt_key(&disk).await?;
    let change = match (is_present, args.text("keyserver"), data) {
        (false, ..) => apt_key.words(["del", id.last(16)]),
        (true, Some(server), _) => receive(apt_key, server, &id),
        (true, None, Some(data)) => apt_key.words(["add", "-"]).input(data),
        (true, None, None) if call.check_mode() => apt_key,
        (true, None, None) => {
            let data = key_data(&disk).await?;
            if !openpgp::keys(&data)?.iter().any(|key| id.names(&key.fingerprint)) {
                return Err(Failure::new(format!("the given key is not {}, so it was not added", id.0)));
            }
            apt_key.words(["add", "-"]).input(data)
        }
    };
    change.apply(call).await?;
    if call.check_mode() {
        return Ok(report);
    }
    let after = known_ids(&disk, id.last(16).len()).await?;
    if is_among(&after) != is_present {
        let (verb, cause) = if is_present { ("add", "has it expired") } else { ("remove", "is it a subkey") };
        return Err(Failure::new(format!("apt-key did not {verb} {}; {cause}?", id.0)));
    }
    Ok(report.with("after", after))
}

async fn apt_key(disk: &Disk<'_>) -> Result<Program, Failure> {
    let keyring = disk.optional_path("keyring").await?;
    Ok(Program::new(&["apt-key"]).option("--keyring", keyring.as_ref().map(|path| path.display())))
}

pub fn receive(apt_key: Program, server: &str, id: &KeyId) -> Program {
    apt_key.words(["adv", "--no-tty", "--keyserver", server, "--recv", &id.0])
}

async fn key_data(disk: &Disk<'_>) -> Result<Vec<u8>, Failure> {
    match (disk.call.args.text("data"), disk.call.args.text("url"), disk.optional_path("file").await?) {
        (Some(data), ..) => Ok(crate::value::bytes_from_text(data)),
        (_, Some(url), _) => disk.read_url(url).await,
        (.., Some(file)) => disk.read_existing(&file).await,
        _ => Err(Failure::invalid("give the key as url, data or file, or give keyserver and id")),
    }
}

/// The last digits of the keys and subkeys that have not expired, so that an expired one is fetched anew.
async fn known_ids(disk: &Disk<'_>, digits: usize) -> Result<Vec<String>, Failure> {
    // Even to list a keyring, apt-key creates it.
    if let Some(keyring) = disk.optional_path("keyring").await?
        && disk.host.stat(keyring).await?.is_none()
    {
        return Ok(Vec::new());
    }
    let listing = apt_key(disk).await?.words(["adv", "--list-public-keys", "--with-colons"]).read(&disk.host).await?;
    let id = |line: &str| match line.split(':').collect::<Vec<_>>()[..] {
        ["pub" | "sub", validity, _, _, id, ..] if validity != "e" => {
            id.get(id.len().saturating_sub(digits)..).map(String::from)
        }
        _ => None,
    };
    Ok(listing.lines().filter_map(id).collect())
}
