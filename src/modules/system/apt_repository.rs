use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;

use super::openpgp::KeyId;
use super::program::{Program, one_line};
use super::{apt_key, apt_lists};
use crate::host::{Attributes, Write};
use crate::modules::files::{Disk, TextFile};
use crate::modules::{Call, Change, Failure, Module, Parameter, Report, Type};
use crate::value::{Value, bytes_from_text};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("repo", Type::Text, "A line of `sources.list`, or `ppa:OWNER/NAME`.").required(),
    Parameter::PRESENCE,
    Parameter::new("filename", Type::Text, "The file for a new source, without `.list`. By default, named after its address."),
    Parameter::new("mode", Type::Any, "The permissions of a file that is written."),
    Parameter::new("codename", Type::Text, "The release of a PPA. By default, the host's."),
    Parameter::new("update_cache", Type::Bool, "Fetch the package lists after a change, and undo it if that fails.")
        .aliases(&["update-cache"]).default("true"),
    Parameter::new("update_cache_retries", Type::Int, "How often to try that.").default("5"),
    Parameter::new("update_cache_retry_max_delay", Type::Int, "The longest pause between tries.").default("12"),
    Parameter::new("validate_certs", Type::Bool, "Check Launchpad's certificate.").default("true"),
    Parameter::new("install_python_apt", Type::Bool, "It is never needed."),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.apt_repository", "Adds or removes a one-line source of apt.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

const MAIN_LIST: &str = "/etc/apt/sources.list";
pub const SOURCES_FOLDER: &str = "/etc/apt/sources.list.d";

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (disk, repo) = (Disk::of(call).await?, one_line(&call.args, "repo")?);
    let is_present = call.args.text("state") == Some("present");
    let ppa = Ppa::named(&disk, repo).await?;
    let line = ppa.as_ref().map_or_else(|| repo.to_owned(), Ppa::line);
    let source = Source::parse(&line).filter(|source| source.is_enabled);
    let source = source.ok_or_else(|| Failure::invalid(format!("Invalid repository string: {repo}")))?;

    let mut edits = Vec::new();
    let mut is_listed = false;
    for file in lists(&disk).await? {
        is_listed |= file.text.lines().filter_map(Source::parse).any(|other| other.words == source.words);
        let text = with_state(&file.text, &source, is_present);
        edits.extend((text != file.text).then_some((file, text)));
    }
    if is_present && !is_listed {
        let mut name = default_name(&source);
        if let Some(ppa) = &ppa {
            ppa.trust(&disk).await?;
            name = slug(&format!("{repo}_{}", ppa.codename));
        }
        let name = format!("{}.list", call.args.text("filename").unwrap_or(&name));
        let file = TextFile::open(&disk, &Path::new(SOURCES_FOLDER).join(name)).await?;
        let text = file.text.lines().chain([&*source.words.join(" ")]).map(|line| format!("{line}\n")).collect();
        edits.push((file, text));
    }
    save(&disk, &edits).await?;

    let paths = |is_meant: fn(&(TextFile, String)) -> bool| -> Value {
        edits.iter().filter(|edit| is_meant(edit)).map(|(file, _)| file.path.clone()).collect()
    };
    Ok(Report::default()
        .with("repo", repo)
        .with("state", call.args.required_text("state")?)
        .with("sources_added", paths(|(file, _)| file.text.is_empty()))
        .with("sources_removed", paths(|(_, text)| text.is_empty())))
}

async fn lists(disk: &Disk<'_>) -> Result<Vec<TextFile>, Failure> {
    let entries = disk.host.list(SOURCES_FOLDER).await?.into_iter().map(|entry| entry.path);
    let names = entries.filter(|name| name.extension().is_some_and(|extension| extension == "list"));
    let paths = [PathBuf::from(MAIN_LIST)].into_iter().chain(names.map(|name| Path::new(SOURCES_FOLDER).join(name)));
    try_join_all(paths.map(|path| async move { TextFile::open(disk, &path).await })).await
}

/// A source that apt cannot read would break every later use of apt, so it does not stay.
async fn save(disk: &Disk<'_>, edits: &[(TextFile, String)]) -> Result<(), Failure> {
    let permissions = disk.permissions().await?;
    for (file, text) in edits {
        match (text.is_empty(), &file.stat) {
            (true, _) => file.remove(disk).await?,
            (false, None) if disk.call.args.get("mode").is_none() => {
                file.write(disk, text, &permissions.with_mode(0o644)).await.map(drop)?
            }
            (false, _) => file.write(disk, text, &permissions).await.map(drop)?,
        }
    }
    if edits.is_empty() {
        return Ok(());
    }
    let Err(failure) = apt_lists::refresh(disk.call, &disk.host).await else { return Ok(()) };
    for (file, _) in edits {
        let undo = match &file.stat {
            Some(stat) => Change::file(&file.path, bytes_from_text(&file.text), Attributes::mode(stat.mode)),
            None => Write::Remove { path: file.path.clone() }.into(),
        };
        disk.call.apply(undo).await?;
    }
    Err(failure)
}

struct Source<'a> {
    is_enabled: bool,
    words: Vec<&'a str>,
    comment: &'a str,
}

impl<'a> Source<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim();
        let uncommented = line.strip_prefix('#');
        let body = uncommented.unwrap_or(line);
        let (body, comment) = body.split_once('#').unwrap_or((body, ""));
        let words: Vec<&str> = body.split_whitespace().collect();
        let is_source = matches!(words.first(), Some(&("deb" | "deb-src")));
        is_source.then(|| Self { is_enabled: uncommented.is_none(), words, comment: comment.trim() })
    }

    /// As an enabled line.
    fn line(&self) -> String {
        let words = self.words.join(" ");
        if self.comment.is_empty() { words } else { format!("{words} # {}", self.comment) }
    }
}

/// Enables the lines that name `source`, or removes those that are enabled.
fn with_state(text: &str, source: &Source<'_>, is_present: bool) -> String {
    let edit = |line: &str| match Source::parse(line).filter(|other| other.words == source.words) {
        Some(other) if is_present && !other.is_enabled => other.line() + "\n",
        Some(other) if !is_present && other.is_enabled => String::new(),
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(edit).collect()
}

/// The source's address, without its scheme and credentials.
fn default_name(source: &Source<'_>) -> String {
    let after_options = source
        .words
        .iter()
        .position(|word| word.ends_with(']'))
        .filter(|_| source.words.get(1).is_some_and(|word| word.starts_with('[')));
    let address = source.words.get(after_options.unwrap_or(0) + 1).copied().unwrap_or_default();
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    slug(address.split_once('@').map_or(address, |(_, rest)| rest))
}

fn slug(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// A personal package archive on Launchpad.
struct Ppa<'a> {
    owner: &'a str,
    name: &'a str,
    codename: String,
}

impl<'a> Ppa<'a> {
    async fn named(disk: &Disk<'_>, repo: &'a str) -> Result<Option<Self>, Failure> {
        let Some(path) = repo.strip_prefix("ppa:") else { return Ok(None) };
        let (owner, name) = path.split_once('/').unwrap_or((path, "ppa"));
        let release = disk.host.read_text("/etc/os-release").await?.unwrap_or_default();
        let own = release.lines().find_map(|line| line.strip_prefix("VERSION_CODENAME="));
        let codename = disk.call.args.text("codename").or(own.map(|codename| codename.trim_matches('"')));
        let codename = codename.ok_or_else(|| Failure::new("the host's release has no name; set `codename`"))?;
        Ok(Some(Self { owner, name, codename: codename.into() }))
    }

    fn line(&self) -> String {
        format!("deb https://ppa.launchpadcontent.net/{}/{}/ubuntu {} main", self.owner, self.name, self.codename)
    }

    async fn trust(&self, disk: &Disk<'_>) -> Result<(), Failure> {
        let url = format!("https://api.launchpad.net/1.0/~{}/+archive/{}", self.owner, self.name);
        let archive: serde_json::Value = serde_json::from_slice(&disk.read_url(&url).await?)?;
        let fingerprint = archive["signing_key_fingerprint"].as_str();
        let id = KeyId::parse(fingerprint.ok_or_else(|| Failure::new(format!("{url} names no key")))?)?;
        apt_key::receive(Program::new(&["apt-key"]), "hkp://keyserver.ubuntu.com:80", &id).apply(disk.call).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_after_the_address_alone() {
        for (line, name) in [
            ("deb [a=1  b=2] https://u:p@a-b.test:80/x_y/ s main", "a_b_test_80_x_y"),
            ("deb [ a=1 ] file:/srv/repo ./", "file_srv_repo"),
            ("deb-src http://a.test s", "a_test"),
        ] {
            assert_eq!(default_name(&Source::parse(line).unwrap()), name);
        }
    }

    #[test]
    fn only_the_lines_of_the_source_change() {
        let (source, text) = (Source::parse("deb a b").unwrap(), "#deb  a b #why\ndeb  c d\ndeb a  b");
        assert_eq!(with_state(text, &source, true), "deb a b # why\ndeb  c d\ndeb a  b");
        assert_eq!(with_state(text, &source, false), "#deb  a b #why\ndeb  c d\n");
    }
}
