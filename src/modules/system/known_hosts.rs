use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, Mac};
use sha1::Sha1;

use super::program::one_line;
use crate::host::{Attributes, Content, Write};
use crate::modules::files::{Disk, Permissions, TextFile, folder_of};
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The host, or `[HOST]:PORT`.").aliases(&["host"]).required(),
    Parameter::new("key", Type::Text, "Its lines for the file. Without it, `absent` removes all of the host's keys."),
    Parameter::new("path", Type::Text, "The file.").default("~/.ssh/known_hosts"),
    Parameter::new("hash_host", Type::Bool, "Write the host's name hashed.").default("false"),
    Parameter::PRESENCE,
];

pub static MODULE: Module =
    Module::new("ansible.builtin.known_hosts", "Adds or removes the SSH key of a host.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, Disk::of(call).await?);
    let host = one_line(args, "name")?.to_lowercase();
    let is_present = args.text("state") == Some("present");
    let given = if is_present { Some(args.required_text("key")?) } else { args.text("key") };
    let given: Vec<Entry<'_>> = given.unwrap_or_default().lines().filter_map(Entry::parse).collect();
    if (is_present || args.text("key").is_some_and(|key| !key.is_empty()))
        && !given.iter().any(|entry| entry.is_for(&host))
    {
        return Err(Failure::new(format!("key must be a line of known_hosts for {host}: its name, the type, the key")));
    }
    let path = disk.path("path").await?;
    let file = TextFile::open(&disk, &path).await?;
    let mut lines: Vec<String> = file.text.lines().map(String::from).collect();
    if is_present {
        given.iter().for_each(|entry| add(&mut lines, entry, &host, args.flag("hash_host")));
    } else {
        let is_meant =
            |old: &Entry<'_>| given.is_empty() && old.marker.is_none() || given.iter().any(|entry| entry.rivals(old));
        lines.retain(|line| !Entry::parse(line).is_some_and(|old| old.is_for(&host) && is_meant(&old)));
    }
    if !lines.iter().eq(file.text.lines()) {
        if !call.check_mode() && !disk.is_directory(folder_of(&file.path)).await? {
            return Err(Failure::new(format!("the folder of {} does not exist", path.display())));
        }
        // As `ssh-keygen -R` does when a host is forgotten altogether.
        if let Some(stat) = file.stat.as_ref().filter(|_| given.is_empty()) {
            let (path, content) = (format!("{}.old", path.display()).into(), Content::CopyOf(file.path.clone()));
            call.prepare(Write::File { path, content, attributes: Attributes::mode(stat.mode) }).await?;
        }
        let text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        file.write(&disk, &text, &Permissions::default()).await?;
    }
    if call.check_mode() && call.has_changed() {
        return Ok(Report::default());
    }
    let mut values = args.all().clone();
    values.insert("key", args.text("key"));
    values.update(&disk.report(&file.path, file.stat).await?.with("path", path).values);
    Ok(values.into())
}

/// A host has one key of each type, but may have many authorities and revoked keys.
fn add(lines: &mut Vec<String>, entry: &Entry<'_>, host: &str, hash: bool) {
    let is_rival =
        |old: &Entry<'_>| entry.rivals(old) && (old.hosts == entry.hosts || entry.is_for(host) && old.is_for(host));
    let hash = hash && entry.is_for(host);
    let has_wanted_form = |old: &Entry<'_>| match old.hosts.starts_with(HASHED) {
        true => hash || entry.hosts.starts_with(HASHED),
        // Hashed, an authority's pattern would stand for this one host.
        false => old.hosts == entry.hosts && (!hash || entry.marker.is_some()),
    };
    let is_same = |old: &Entry<'_>| old.key == entry.key && has_wanted_form(old);
    if lines.iter().filter_map(|line| Entry::parse(line)).any(|old| is_rival(&old) && is_same(&old)) {
        return;
    }
    lines.retain(|line| !Entry::parse(line).is_some_and(|old| is_rival(&old)));
    let name = hashed(host, &rand::random::<[u8; 20]>()).filter(|_| hash);
    lines.push(match name {
        Some(name) => entry.marker.into_iter().chain([&name, entry.kind, entry.key]).collect::<Vec<_>>().join(" "),
        None => entry.line.into(),
    });
}

const HASHED: &str = "|1|";

fn hashed(host: &str, salt: &[u8]) -> Option<String> {
    let digest = Hmac::<Sha1>::new_from_slice(salt).ok()?.chain_update(host).finalize().into_bytes();
    Some(format!("{HASHED}{}|{}", STANDARD.encode(salt), STANDARD.encode(digest)))
}

struct Entry<'a> {
    line: &'a str,
    /// `@cert-authority` or `@revoked`.
    marker: Option<&'a str>,
    hosts: &'a str,
    kind: &'a str,
    key: &'a str,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#')).peekable();
        let marker = words.next_if(|word| word.starts_with('@'));
        Some(Self { line, marker, hosts: words.next()?, kind: words.next()?, key: words.next()? })
    }

    /// Whether the two cannot both stand for one host.
    fn rivals(&self, other: &Self) -> bool {
        self.marker == other.marker && self.kind == other.kind && (self.marker.is_none() || self.key == other.key)
    }

    fn is_for(&self, host: &str) -> bool {
        if let Some((salt, _)) = self.hosts.strip_prefix(HASHED).and_then(|rest| rest.split_once('|')) {
            return STANDARD.decode(salt).ok().and_then(|salt| hashed(host, &salt)).as_deref() == Some(self.hosts);
        }
        let matches = |pattern: &str| {
            let pattern = pattern.to_lowercase();
            // Brackets set off a port here, and are no wildcard.
            let wild = pattern.contains(['*', '?']).then(|| crate::host::wildcard(&pattern.replace('[', "[[]")));
            pattern == host || wild.flatten().is_some_and(|wild| wild.is_match(host))
        };
        let mut patterns = self.hosts.split(',');
        !patterns.clone().filter_map(|pattern| pattern.strip_prefix('!')).any(matches) && patterns.any(matches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_for_the_hosts_that_ssh_would_use_it_for() {
        for (hosts, host, expected) in [
            ("a,B.test", "b.test", true),
            ("[a]:22", "a", false),
            ("[*.test]:22", "[a.test]:22", true),
            ("*.test,!a.test", "a.test", false),
            ("|1|iKy0hp+h4YjgVhAzI1tpC4/N4AU=|WVgOwwrrdrrmmRGa2awHquCEr8Q=", "h.test", true),
            ("|1|iKy0hp+h4YjgVhAzI1tpC4/N4AU=|WVgOwwrrdrrmmRGa2awHquCEr8Q=", "i.test", false),
        ] {
            assert_eq!(Entry::parse(&format!("{hosts} type key")).unwrap().is_for(host), expected, "{hosts}");
        }
    }
}
