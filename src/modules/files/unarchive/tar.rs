//! Tar archives, which GNU `tar` lists, compares and unpacks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::members::{Kind, Member, below_dest, keep_inside};
use super::{Unpacked, checked, extract, failed};
use crate::host::{Output, Process};
use crate::modules::files::Disk;
use crate::modules::{Arguments, Failure};
use crate::yaml::key_value::decode_escapes;

const LISTING: &[&str] = &["--list", "--verbose", "--numeric-owner", "--show-transformed-names", "--quoting-style=c"];

pub async fn unpack(disk: &Disk<'_>, archive: &Path, root: &Path) -> Result<Unpacked, Failure> {
    let (call, args) = (disk.call, &disk.call.args);
    let tar = |action| command(args, action, archive, root);
    let listing = checked(call, disk.host.probe(tar(LISTING)).await?)?.stdout_text();
    let members: Vec<Member> = listing.lines().filter_map(parse_member).collect();
    let last = members.last().ok_or_else(|| failed(call, "there is nothing to unpack in it"))?;
    let links = keep_inside(disk, root, &members).await?;
    let linked_folders =
        members.iter().filter(|member| member.kind == Kind::Folder && links.contains(&member.path)).count();
    // Otherwise new files belong to whoever unpacks them.
    let has_owners = disk.identity().await?.uid == 0;
    let ignored = [
        ("Uid differs", !has_owners || args.get("owner").is_some()),
        ("Gid differs", !has_owners || args.get("group").is_some()),
        ("Mode differs", args.get("mode").is_some()),
    ];
    let ignored: Vec<&str> = ignored.into_iter().filter_map(|(words, applies)| applies.then_some(words)).collect();
    let was_stale = disk.host.inspect(root.join(&last.path), false, None).await?.is_none()
        || shows_difference(&disk.host.probe(tar(&["--diff"])).await?, &ignored, linked_folders);
    let results = if was_stale { extract(call, tar(&["--extract"])).await? } else { None };
    Ok(Unpacked { members, was_stale, results })
}

fn command(args: &Arguments, action: &[&str], archive: &Path, root: &Path) -> Process {
    let mut tar =
        Process::new(["tar", "--force-local", "-C", &root.to_string_lossy(), "-f", &archive.to_string_lossy()]);
    tar.argv.extend(args.texts("extra_opts"));
    tar.argv.extend(action.iter().copied().map(String::from));
    tar.argv.extend(args.flag("keep_newer").then(|| "--keep-newer-files".into()));
    tar.argv.extend(args.texts("exclude").iter().map(|name| format!("--exclude={name}")));
    tar.argv.extend(["--".into()].into_iter().chain(args.texts("include")));
    // Its messages are read, and names keep their bytes.
    Process { environment: vec![("LC_ALL".into(), "C".into())], ..tar }
}

/// A line such as `lrwxrwxrwx 0/0 0 2001-09-09 01:46 "start" -> "bin/run"`.
fn parse_member(line: &str) -> Option<Member> {
    let (mut name, rest) = quoted(line)?;
    let target = || quoted(rest).map(|(target, _)| target);
    let kind = match line.bytes().next()? {
        b'd' | b'D' => Kind::Folder,
        b'l' => Kind::Link(target().map(|target| PathBuf::from(OsStr::from_bytes(&target)))),
        b'h' => Kind::HardLink(below_dest(&target()?)),
        // A volume's label, and what is said about the line before.
        b'V' | b' ' => return None,
        _ => Kind::Other,
    };
    name.extend(rest.starts_with('/').then_some(b'/'));
    let path = below_dest(&name);
    // `--strip-components` leaves some without a name, and those are not unpacked.
    let is_left = kind == Kind::Folder || !path.as_os_str().is_empty();
    is_left.then(|| Member { name: String::from_utf8_lossy(&name).trim_start_matches('/').into(), path, kind })
}

/// The bytes of the first C string in `text`, and what follows it.
fn quoted(text: &str) -> Option<(Vec<u8>, &str)> {
    let (inside, mut is_escaped) = (text.split_once('"')?.1, false);
    let end = inside.find(|letter| {
        let is_end = letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        is_end
    })?;
    Some((decode_escapes(&inside[..end]).chars().map(|letter| letter as u8).collect(), &inside[end + 1..]))
}

/// Each of the `linked_folders` is reported as being of another type, and is meant to be.
fn shows_difference(comparison: &Output, ignored: &[&str], linked_folders: usize) -> bool {
    let counts = |line: &&str| {
        let is_finding = line.ends_with(" differs") || line.ends_with(" differ") || line.contains(": Not linked to ");
        is_finding && !ignored.iter().any(|words| line.ends_with(words))
    };
    let said = comparison.stdout_text();
    let findings: Vec<&str> = said.lines().filter(counts).collect();
    // The folder that `--strip-components` leaves without a name is always missing.
    let tells_of_missing = |line: &str| line.contains(": Warning: Cannot ") && !line.starts_with("tar: : ");
    !matches!(comparison.status, 0 | 1)
        || findings.len() > linked_folders
        || findings.iter().any(|line| !line.ends_with("File type differs"))
        || comparison.stderr_text().lines().any(tells_of_missing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_keeps_odd_names_whole() {
        for (kind, rest, expected) in [
            ('d', r#""./app"/"#, Some(("./app/", "app", Kind::Folder))),
            ('d', r#"""/"#, Some(("", "", Kind::Folder))),
            ('-', r#""/\303\251 \"q\"\n\\""#, Some(("é \"q\"\n\\", "é \"q\"\n\\", Kind::Other))),
            ('l', r#""a -> b" -> "/c""#, Some(("a -> b", "a -> b", Kind::Link(Some("/c".into()))))),
            ('h', r#""twin" link to "./run""#, Some(("twin", "twin", Kind::HardLink("run".into())))),
            ('-', r#""""#, None),
            ('V', r#""label"--Volume Header--"#, None),
        ] {
            let expected = expected.map(|(name, path, kind)| Member { name: name.into(), path: path.into(), kind });
            assert_eq!(parse_member(&format!("{kind}rw-r--r-- 0/0 4 2001-09-09 01:46 {rest}")), expected);
        }
    }
}
