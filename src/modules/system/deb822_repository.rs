use std::path::{Path, PathBuf};

use super::apt_repository::SOURCES_FOLDER;
use super::openpgp;
use super::program::one_line;
use crate::host::{Algorithm, Attributes, Write};
use crate::modules::files::{Disk, Permissions, TextFile};
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};
use crate::value::Value;

/// Each becomes a field of the file.
const FIELDS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The source's name, and so its file's.").required(),
    Parameter::new("types", Type::List, "`deb`, `deb-src` or both.").default("deb"),
    Parameter::new("uris", Type::List, "The repository's addresses."),
    Parameter::new("suites", Type::List, "Its releases, or a path that ends in a slash."),
    Parameter::new("components", Type::List, "Its parts, such as `main`."),
    Parameter::new("signed_by", Type::Text, "The key: a URL, a file on the host, a fingerprint or the armored text."),
    Parameter::new("enabled", Type::Bool, "Whether apt uses the source."),
    Parameter::new("architectures", Type::List, "The architectures to fetch lists for."),
    Parameter::new("languages", Type::List, "The languages to fetch descriptions in."),
    Parameter::new("targets", Type::List, "The kinds of list to fetch."),
    Parameter::new("include", Type::List, "The only packages to take."),
    Parameter::new("exclude", Type::List, "Packages to leave out."),
    Parameter::new("trusted", Type::Bool, "Trust the source whatever its signature."),
    Parameter::new("allow_insecure", Type::Bool, "Accept it unsigned."),
    Parameter::new("allow_weak", Type::Bool, "Accept a weak signature."),
    Parameter::new("allow_downgrade_to_insecure", Type::Bool, "Accept that it stops being signed."),
    Parameter::new("by_hash", Type::Bool, "Fetch lists by their checksums."),
    Parameter::new("pdiffs", Type::Bool, "Fetch only the changes to lists."),
    Parameter::new("check_date", Type::Bool, "Refuse lists from the future."),
    Parameter::new("check_valid_until", Type::Bool, "Refuse lists that have expired."),
    Parameter::new("date_max_future", Type::Int, "How many seconds ahead a list may be."),
    Parameter::new("inrelease_path", Type::Text, "Another place for the `InRelease` file."),
];

const PARAMETERS: &[Parameter] = &[
    Parameter::PRESENCE,
    Parameter::new("mode", Type::Any, "The file's permissions.").default("0644"),
    Parameter::new("install_python_debian", Type::Bool, "It is never needed."),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.deb822_repository",
    "Keeps a source of apt, and its key, in files of their own.",
    &[FIELDS, PARAMETERS],
    |call| Box::pin(run(call)),
);

const KEYS_FOLDER: &str = "/etc/apt/keyrings";

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    call.args.at_most_one_of(&["exclude", "include"])?;
    let disk = Disk::of(call).await?;
    let stem = file_stem(&disk, one_line(&call.args, "name")?).await?;
    let path = sources_path(&stem);
    let file = TextFile::open(&disk, &path).await?;
    let (text, key_file) = if call.args.text("state") == Some("absent") {
        if file.stat.is_some() {
            TextFile { path: path.clone(), ..file }.remove(&disk).await?;
        }
        for path in [key_path(&stem, "asc"), key_path(&stem, "gpg")] {
            if disk.host.stat(&path).await?.is_some() {
                call.apply(Write::Remove { path }).await?;
            }
        }
        (None, Some(key_path(&stem, "gpg")))
    } else {
        let key_file = key_file(&disk, &stem).await?;
        let text = paragraph(&call.args, key_file.as_deref())?;
        file.save(&disk, &text, "").await?;
        (Some(text), key_file)
    };
    Ok(disk.report(&path, None).await?.with("repo", text).with("dest", path).with("key_filename", key_file))
}

fn sources_path(stem: &str) -> PathBuf {
    Path::new(SOURCES_FOLDER).join(format!("{stem}.sources"))
}

fn key_path(stem: &str, extension: &str) -> PathBuf {
    Path::new(KEYS_FOLDER).join(format!("{stem}.{extension}"))
}

/// Ansible used to simplify names further. A file that has such a name keeps it.
async fn file_stem(disk: &Disk<'_>, name: &str) -> Result<String, Failure> {
    let dashed = name.to_lowercase().replace(|letter: char| letter == '_' || letter.is_whitespace(), "-");
    let older: String = dashed.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '-').collect();
    if disk.host.stat(sources_path(&older)).await?.is_some() {
        return Ok(older);
    }
    if name.contains('/') {
        return Err(Failure::invalid("name becomes the name of a file, so it cannot hold a slash"));
    }
    Ok(name.replace(' ', "-"))
}

/// The file that `signed_by` names, or into which it is fetched.
async fn key_file(disk: &Disk<'_>, stem: &str) -> Result<Option<PathBuf>, Failure> {
    let Some(key) = disk.call.args.text("signed_by").filter(|key| !key.contains('\n')) else { return Ok(None) };
    if !key.contains("://") {
        return Ok((key.starts_with('/') && disk.host.stat(key).await?.is_some()).then(|| key.into()));
    }
    let data = disk.read_url(key).await?;
    let path = key_path(stem, if openpgp::is_armored(&data) { "asc" } else { "gpg" });
    if !disk.is_directory(KEYS_FOLDER.as_ref()).await? {
        disk.call.apply(Write::Directory { path: KEYS_FOLDER.into(), attributes: Attributes::mode(0o755) }).await?;
    }
    let old = disk.inspect(&path, false, Some(Algorithm::Sha1)).await?;
    disk.put(&path, old.as_ref(), &data.into(), &Permissions::default().with_mode(0o644)).await?;
    Ok(Some(path))
}

fn paragraph(args: &Arguments, key_file: Option<&Path>) -> Result<String, Failure> {
    if args.texts("types").iter().any(|kind| kind != "deb" && kind != "deb-src") {
        return Err(Failure::invalid("each of types must be deb or deb-src"));
    }
    let mut given: Vec<_> = FIELDS.iter().filter_map(|field| Some((field.name, args.get(field.name)?))).collect();
    given.sort_by_key(|(name, _)| *name);
    let lines = given.into_iter().map(|(name, value)| {
        let value = match (value, key_file) {
            (_, Some(path)) if name == "signed_by" => path.display().to_string(),
            (Value::Bool(flag), _) => if *flag { "yes" } else { "no" }.into(),
            (Value::List(_), _) => args.texts(name).join(" "),
            _ => value.to_string(),
        };
        format!("{}:{}\n", field_name(name), folded(&value))
    });
    Ok(lines.collect())
}

fn field_name(parameter: &str) -> String {
    match parameter {
        "name" => "X-Repolib-Name".into(),
        "uris" => "URIs".into(),
        _ => parameter.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect::<Vec<_>>().join("-"),
    }
}

/// A value of several lines is indented, with a dot for each blank one.
fn folded(value: &str) -> String {
    if !value.contains('\n') {
        return format!(" {value}");
    }
    value
        .trim()
        .lines()
        .map(str::trim)
        .map(|line| format!("\n    {}", if line.is_empty() { "." } else { line }))
        .collect()
}
