use std::path::{Path, PathBuf};
use std::time::Instant;

use percent_encoding::percent_decode_str;

use super::redirects::Follow;
use super::web;
use crate::host::{Algorithm, FileKind, HttpRequest, HttpResponse, Stat};
use crate::map;
use crate::modules::files::{BACKUP, Disk, PERMISSIONS, Payload, Scratch, algorithm_named, folder_of};
use crate::modules::{Call, Change, Failure, FailureKind, Module, Parameter, Report, Type};
use crate::url::{Url, last_name};
use crate::value::{Map, Value};

pub static GET_URL: Module = Module::new(
    "ansible.builtin.get_url",
    "Downloads a file on the host.",
    &[web::PARAMETERS, PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

const PARAMETERS: &[Parameter] = &[
    Parameter::new("dest", Type::Text, "The file to write, or the folder to write it in.").required(),
    Parameter::new("checksum", Type::Text, "`ALGORITHM:CHECKSUM`, or `ALGORITHM:URL` of a list of checksums.")
        .unsupported_when(|checksum| {
            let parts = checksum.as_str().and_then(|checksum| checksum.split_once(':'));
            parts.is_some_and(|(name, value)| algorithm_named(name).is_none() || web::is_ftp(value))
        }),
    Parameter::new("timeout", Type::Int, "Seconds that the download may stall.").default("10"),
    Parameter::new("tmp_dest", Type::Text, "The folder to download in, if not that of `dest`."),
    BACKUP,
];

type Checksum = (Algorithm, String);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (disk, started) = (Disk::of(call).await?, Instant::now());
    let (url, dest) = (call.args.required_text("url")?, disk.path("dest").await?);
    let outcome = download(&disk, url, &dest).await;
    let mut values = map! { "url" => url, "dest" => dest, "elapsed" => started.elapsed().as_secs() };
    match outcome {
        Ok(found) => {
            values.update(&found);
            let path = PathBuf::from(values.get("dest").and_then(Value::as_str).unwrap_or_default());
            values.update(&disk.report(&path, None).await?.values);
            Ok(values.into())
        }
        Err(failure) => {
            values.update(&failure.values);
            Err(Failure { values, ..failure })
        }
    }
}

async fn download(disk: &Disk<'_>, url: &str, dest: &Path) -> Result<Map, Failure> {
    let args = &disk.call.args;
    let (checksum, permissions) = (expected_checksum(disk, url).await?, disk.permissions().await?);
    let (file, old) = disk.follow(dest, checksum.as_ref().map(|(algorithm, _)| *algorithm)).await?;
    let is_folder = old.as_ref().is_some_and(|old| old.kind == FileKind::Directory);
    let current = old.filter(|old| !is_folder && !args.flag("force") && matches(old, checksum.as_ref()));
    if let Some(current) = current.as_ref().filter(|_| checksum.is_some()) {
        disk.enforce(&file, current, &permissions).await?;
        let message = if disk.call.has_changed() {
            "file already exists but file attributes changed"
        } else {
            "file already exists"
        };
        return Ok(map! { "msg" => message, "checksum_dest" => Value::Null, "checksum_src" => Value::Null });
    }
    let folder = if is_folder { dest } else { folder_of(dest) };
    if !disk.is_directory(folder).await? {
        return Err(Failure::new(format!("Destination {} does not exist", folder.display())));
    }
    let place = |name: &str| if is_folder { dest.join(name) } else { dest.to_owned() };
    if let Some(source) = local_path(url) {
        verify(disk, &source, checksum.as_ref(), url).await?;
        let mut values = save(disk, &source, &place(last_name(&source.to_string_lossy()))).await?;
        let size = disk.host.stat(&source).await?.map_or(0, |stat| stat.size);
        values.update(&map! { "msg" => format!("OK ({size} bytes)"), "status_code" => Value::Null });
        return Ok(values);
    }

    let mut request = web::request(disk, if disk.call.check_mode() { "HEAD" } else { "GET" }, url).await?;
    if let Some(current) = &current {
        web::only_if_newer_than(&mut request, current.modified);
    }
    let fetch = async |staged: Option<PathBuf>| {
        let response = get(disk, request.clone(), staged.as_deref()).await?;
        let mut values = map! { "msg" => web::summary(&response), "status_code" => response.status };
        match (response.status, &current, staged) {
            (304, Some(current), _) => disk.enforce(&file, current, &permissions).await?,
            (200, _, Some(staged)) => {
                verify(disk, &staged, checksum.as_ref(), url).await?;
                values.update(&save(disk, &staged, &place(web::file_name(&response)?)).await?);
            }
            (200, _, None) => {
                disk.call.apply(Change::default()).await?;
                let dest = place(web::file_name(&response)?);
                let old = disk.host.inspect(&dest, true, Some(Algorithm::Sha1)).await?;
                values.update(&map! { "dest" => dest, "checksum_dest" => old.and_then(|old| old.checksum) });
            }
            _ => return Err(refused(&response)),
        }
        Ok(values)
    };
    if disk.call.check_mode() {
        return fetch(None).await;
    }
    let staging = disk.optional_path("tmp_dest").await?.unwrap_or_else(|| folder.into());
    Ok(disk.with_scratch(Scratch::FileIn(&staging), |staged| fetch(Some(staged))).await?.unwrap_or_default())
}

async fn get(disk: &Disk<'_>, request: HttpRequest, file: Option<&Path>) -> Result<HttpResponse, Failure> {
    match web::exchange(disk, request, Follow::All, file).await {
        Err(failure) if failure.kind == FailureKind::Failed => Err(Failure::new(format!("Request failed: {failure}"))),
        exchange => Ok(exchange?.response),
    }
}

fn refused(response: &HttpResponse) -> Failure {
    let said = web::summary(response);
    Failure::new(format!("Request failed: {said}")).with("response", said).with("status_code", response.status)
}

fn local_path(url: &str) -> Option<PathBuf> {
    let url = Url::parse(url).filter(|url| url.scheme == "file")?;
    Some(percent_decode_str(url.path).decode_utf8_lossy().into_owned().into())
}

fn matches(file: &Stat, checksum: Option<&Checksum>) -> bool {
    checksum.is_none_or(|(_, expected)| file.checksum.as_ref() == Some(expected))
}

async fn verify(disk: &Disk<'_>, path: &Path, checksum: Option<&Checksum>, url: &str) -> Result<(), Failure> {
    let Some((algorithm, expected)) = checksum else { return Ok(()) };
    match disk.host.inspect(path, true, Some(*algorithm)).await?.and_then(|stat| stat.checksum) {
        Some(actual) if actual == *expected => Ok(()),
        Some(actual) => Err(Failure::new(format!("The checksum for {url} did not match {expected}; it was {actual}."))),
        None => Err(Failure::new(format!("Source {} is not a readable file", path.display()))),
    }
}

/// Makes `dest` hold what `source` on the same host does, with the task's permissions.
pub(super) async fn save(disk: &Disk<'_>, source: &Path, dest: &Path) -> Result<Map, Failure> {
    let (new, md5, (path, old), permissions) = tokio::try_join!(
        disk.inspect(source, true, Some(Algorithm::Sha1)),
        disk.inspect(source, true, Some(Algorithm::Md5)),
        disk.follow(dest, Some(Algorithm::Sha1)),
        disk.permissions(),
    )?;
    let new = new.ok_or_else(|| Failure::new(format!("Source {} does not exist", source.display())))?;
    let backup =
        disk.put_over_link(dest, (&path, old.as_ref()), &Payload::from_host(source, &new)?, &permissions).await?.backup;
    let mut values = map! {
        "src" => source,
        "dest" => dest,
        "checksum_src" => new.checksum,
        "checksum_dest" => old.and_then(|old| old.checksum),
        "md5sum" => md5.and_then(|stat| stat.checksum),
    };
    if let Some(backup) = backup {
        values.insert("backup_file", backup);
    }
    Ok(values)
}

async fn expected_checksum(disk: &Disk<'_>, url: &str) -> Result<Option<Checksum>, Failure> {
    let Some(given) = disk.call.args.text("checksum").filter(|given| !given.is_empty()) else { return Ok(None) };
    let (name, value) = given
        .split_once(':')
        .ok_or_else(|| Failure::invalid("The checksum parameter has to be in format <algorithm>:<checksum>"))?;
    let algorithm =
        algorithm_named(name).ok_or_else(|| Failure::invalid(format!("'{name}' is no kind of checksum")))?;
    let mut value = value.trim().to_owned();
    if Url::parse(&value).is_some() {
        let file = Url::parse(url).map(|url| url.file_name()).unwrap_or_default();
        let list = read_list(disk, &value).await?;
        let missing = || Failure::new(format!("Unable to find a checksum for file '{file}' in '{value}'"));
        value = listed_checksum(&list, file).ok_or_else(missing)?.to_owned();
    }
    value.retain(char::is_alphanumeric);
    if value.is_empty() || !value.chars().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(Failure::invalid("The checksum format is invalid"));
    }
    Ok(Some((algorithm, value.to_lowercase())))
}

async fn read_list(disk: &Disk<'_>, url: &str) -> Result<String, Failure> {
    if let Some(path) = local_path(url) {
        return disk
            .host
            .read_text(&path)
            .await?
            .ok_or_else(|| Failure::new(format!("there is no {}", path.display())));
    }
    match get(disk, web::request(disk, "GET", url).await?, None).await? {
        response if response.status == 200 => Ok(String::from_utf8_lossy(&response.body).into_owned()),
        response => Err(refused(&response).with("url", url)),
    }
}

/// Reads the forms of `sha256sum`, with or without `--tag`, and a file that holds one bare checksum.
fn listed_checksum<'t>(list: &'t str, file: &str) -> Option<&'t str> {
    if let [only] = list.split_whitespace().collect::<Vec<_>>()[..] {
        return Some(only);
    }
    list.lines().find_map(|line| {
        let tagged = line.split_once(" (").and_then(|(_, rest)| rest.rsplit_once(") = "));
        let (name, checksum) =
            tagged.or(line.split_once(char::is_whitespace).map(|(checksum, name)| (name, checksum)))?;
        (name.trim().trim_start_matches('*').trim_start_matches("./") == file).then_some(checksum)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_checksum_of_exactly_this_file() {
        for (list, expected) in [
            ("aa  k3s-arm64\nbb  k3s\n", Some("bb")),
            ("aa *./k3s\r\n", Some("aa")),
            ("SHA256 (k3s) = cc\n", Some("cc")),
            ("dd\n", Some("dd")),
            ("aa  k3s-arm64\n", None),
            ("", None),
        ] {
            assert_eq!(listed_checksum(list, "k3s"), expected, "{list}");
        }
    }
}
