use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use globset::GlobMatcher;
use tokio::sync::Semaphore;

use super::disk::is_closed;
use super::mode::Mode;
use super::stat::{CHECKSUM_ALGORITHM, algorithm, properties};
use super::text_file::{find_line, lines_of, regex};
use super::times::seconds;
use super::together::{IN_FLIGHT, together};
use super::{Disk, encoding};
use crate::host::{FileKind, Stat, wildcard};
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};
use crate::template::PythonRegex;
use crate::value::Map;

const PARAMETERS: &[Parameter] = &[
    Parameter::new("paths", Type::List, "The folders to search.").aliases(&["name", "path"]).required(),
    Parameter::new("patterns", Type::List, "Names to accept, with wildcards.").aliases(&["pattern"]),
    Parameter::new("excludes", Type::List, "Names to leave out.").aliases(&["exclude"]),
    Parameter::new("use_regex", Type::Bool, "Both are regular expressions.").default("false"),
    Parameter::new("file_type", Type::Text, "What to look for.")
        .choices(&["any", "directory", "file", "link"])
        .default("file"),
    Parameter::new("hidden", Type::Bool, "Accept names that start with a dot.").default("false"),
    Parameter::new("recurse", Type::Bool, "Search the folders below too.").default("false"),
    Parameter::new("depth", Type::Int, "How many levels `recurse` goes down."),
    Parameter::new("follow", Type::Bool, "Search through links to folders.").default("false"),
    Parameter::new("age", Type::Text, "At least this old, in `s`, `m`, `h`, `d` or `w`. If negative, at most."),
    Parameter::new("age_stamp", Type::Text, "The time that `age` means.")
        .choices(&["atime", "ctime", "mtime"])
        .default("mtime"),
    Parameter::new("size", Type::Text, "At least this large, in `b`, `k`, `m`, `g` or `t`. If negative, at most."),
    Parameter::new("mode", Type::Any, "The permissions to look for."),
    Parameter::new("exact_mode", Type::Bool, "If false, any bit of `mode` is enough.").default("true"),
    Parameter::new("contains", Type::Text, "A regular expression that must match at the start of a line."),
    Parameter::new("read_whole_file", Type::Bool, "`contains` may match anywhere, and across lines.").default("false"),
    Parameter::new("limit", Type::Int, "Stop after this many."),
    Parameter::new("get_checksum", Type::Bool, "Return each file's `checksum`.").default("false"),
    CHECKSUM_ALGORITHM,
    encoding::parameter("encoding"),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.find", "Returns the `files` that meet every condition.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

const AGE_UNITS: &[(char, i64)] = &[('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
const SIZE_UNITS: &[(char, i64)] = &[('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30), ('t', 1 << 40)];
/// Files that are searched for `contains` are in memory, so only a few large ones at a time.
const LARGE_READS_IN_FLIGHT: usize = 8;
const LARGE: u64 = 256 << 10;

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let disk = &Disk::of(call).await?;
    let filter = &Filter::of(disk).await?;
    let limit = match call.args.int("limit") {
        Some(limit) if limit <= 0 => return Err(Failure::invalid("limit cannot be 0 or negative")),
        limit => limit.map_or(usize::MAX, |limit| limit as usize),
    };
    let (mut examined, mut skipped, mut files) = (0, Map::new(), Vec::new());
    let mut lacks_a_top = false;
    for top in call.args.texts("paths") {
        let top = disk.host.expand(&top).await?;
        if !disk.is_directory(top.as_ref()).await? {
            call.warn(format!("Skipped '{top}': it is not a directory"));
            skipped.insert(&top, format!("'{top}' is not a directory"));
            lacks_a_top = true;
            continue;
        }
        let entries = entries_below(disk, top.as_ref()).await?;
        for (path, _) in entries.iter().filter(|(_, stat)| call.args.flag("recurse") && is_closed(stat)) {
            call.warn(format!("Skipped '{}': permission denied", path.display()));
            skipped.insert(path.as_path(), format!("[Errno 13] Permission denied: '{}'", path.display()));
        }
        examined += entries.len();
        let jobs = entries.iter().map(|(path, stat)| describe_if_wanted(disk, filter, path, stat).boxed());
        files.extend(together(jobs.collect(), IN_FLIGHT).await?.into_iter().flatten());
    }
    let message = match files.len() {
        found if found >= limit => "Limit of matches reached",
        _ if lacks_a_top => "Not all paths examined, check warnings for details",
        _ => "All paths examined",
    };
    files.truncate(limit);
    Ok(Report::message(message)
        .with("matched", files.len())
        .with("files", files)
        .with("examined", examined)
        .with("skipped_paths", skipped))
}

/// Folder by folder, from the top down.
async fn entries_below(disk: &Disk<'_>, top: &Path) -> Result<Vec<(PathBuf, Stat)>, Failure> {
    let args = &disk.call.args;
    let depth = args.int("depth").and_then(|depth| u32::try_from(depth).ok()).filter(|depth| *depth > 0);
    let mut waiting = vec![(top.to_owned(), if args.flag("recurse") { depth } else { Some(1) })];
    let (mut all, mut followed) = (Vec::new(), HashSet::new());
    while let Some((folder, depth)) = waiting.pop() {
        for entry in disk.host.walk(&folder, depth, false, None).await? {
            let (path, stat) = (folder.join(&entry.path), entry.stat);
            let left = depth.map(|depth| depth.saturating_sub(entry.path.components().count() as u32));
            let may_enter = args.flag("follow") && stat.kind == FileKind::Link && left != Some(0);
            if may_enter && followed.insert((stat.device, stat.inode)) && disk.is_directory(&path).await? {
                waiting.push((path.clone(), left));
            }
            all.push((path, stat));
        }
    }
    all.sort_by_cached_key(|(path, stat)| (path.parent().map(Path::to_owned), stat.kind == FileKind::Directory));
    Ok(all)
}

async fn describe_if_wanted(
    disk: &Disk<'_>,
    filter: &Filter<'_>,
    path: &Path,
    stat: &Stat,
) -> Result<Option<Map>, Failure> {
    if !filter.accepts(&path.file_name().unwrap_or_default().to_string_lossy(), stat)? {
        return Ok(None);
    }
    if let Some(pattern) = &filter.contains {
        let _turn = OptionFuture::from((stat.size > LARGE).then(|| filter.large_reads.acquire())).await;
        let bytes = if stat.readable { disk.host.read(path).await? } else { None };
        let text = encoding::chosen(filter.args, "encoding").decode(&bytes.unwrap_or_default());
        let skip = |error| disk.call.warn(format!("Skipped '{}': {error}", path.display()));
        let Ok(text) = text.map_err(skip) else { return Ok(None) };
        let text = if text.contains('\r') { text.replace("\r\n", "\n") } else { text };
        let is_found = if filter.args.flag("read_whole_file") {
            pattern.is_found(&text)?
        } else {
            find_line(&lines_of(&text), true, |line| Ok(pattern.matches_start(line)?))?.is_some()
        };
        if !is_found {
            return Ok(None);
        }
    }
    let with_checksum = match algorithm(disk.call).filter(|_| stat.kind == FileKind::File) {
        Some(algorithm) => disk.host.inspect(path, false, Some(algorithm)).await?,
        None => None,
    };
    properties(disk, path, with_checksum.as_ref().unwrap_or(stat)).await.map(Some)
}

struct Filter<'a> {
    args: &'a Arguments,
    patterns: Vec<NamePattern>,
    excludes: Vec<NamePattern>,
    contains: Option<Arc<PythonRegex>>,
    large_reads: Semaphore,
    /// The bound, and the host's time.
    age: Option<(i64, f64)>,
    size: Option<i64>,
    mode: Option<u32>,
}

enum NamePattern {
    Regex(Arc<PythonRegex>),
    Wildcard(GlobMatcher),
    Exact(String),
}

impl<'a> Filter<'a> {
    async fn of(disk: &Disk<'a>) -> Result<Self, Failure> {
        let args = &disk.call.args;
        let patterns = |name| {
            let compile = |text: String| match args.flag("use_regex") {
                true => regex(&text).map(NamePattern::Regex),
                false => Ok(wildcard(&text).map_or(NamePattern::Exact(text), NamePattern::Wildcard)),
            };
            args.texts(name).into_iter().map(compile).collect::<Result<_, _>>()
        };
        let quantity = |name, units| {
            let parse = |text| {
                quantity(text, units).ok_or_else(|| Failure::invalid(format!("failed to process {name}: '{text}'")))
            };
            args.text(name).map(parse).transpose()
        };
        let age = match quantity("age", AGE_UNITS)? {
            Some(age) => Some((age, seconds(disk.now().await?))),
            None => None,
        };
        Ok(Self {
            args,
            patterns: patterns("patterns")?,
            excludes: patterns("excludes")?,
            contains: args
                .text("contains")
                .filter(|_| args.text("file_type") == Some("file"))
                .map(regex)
                .transpose()?,
            large_reads: Semaphore::new(LARGE_READS_IN_FLIGHT),
            age,
            size: quantity("size", SIZE_UNITS)?,
            mode: args.get("mode").map(Mode::parse).transpose()?.map(|mode| mode.apply(0, false, 0)),
        })
    }

    fn accepts(&self, name: &str, stat: &Stat) -> Result<bool, Failure> {
        let is_of_kind = match self.args.text("file_type") {
            Some("any") => true,
            Some("directory") => stat.kind == FileKind::Directory,
            Some("link") => stat.kind == FileKind::Link,
            _ => stat.kind == FileKind::File,
        };
        let stamp = match self.args.text("age_stamp") {
            Some("atime") => stat.accessed,
            Some("ctime") => stat.status_changed,
            _ => stat.modified,
        };
        let has_mode = |mode| if self.args.flag("exact_mode") { stat.mode == mode } else { stat.mode & mode != 0 };
        Ok(is_of_kind
            && (self.args.flag("hidden") || !name.starts_with('.'))
            && self.age.is_none_or(|(age, now)| meets(now - seconds(stamp), age))
            && self.size.is_none_or(|size| stat.kind != FileKind::File || meets(stat.size as f64, size))
            && self.mode.is_none_or(has_mode)
            && (self.patterns.is_empty() || any_matches(&self.patterns, name)?)
            && !any_matches(&self.excludes, name)?)
    }
}

fn any_matches(patterns: &[NamePattern], name: &str) -> Result<bool, Failure> {
    patterns.iter().try_fold(false, |found, pattern| {
        Ok(found
            || match pattern {
                NamePattern::Regex(regex) => regex.matches_start(name)?,
                NamePattern::Wildcard(wildcard) => wildcard.is_match(name),
                NamePattern::Exact(text) => text == name,
            })
    })
}

/// A negative bound means "at most".
fn meets(value: f64, bound: i64) -> bool {
    if bound < 0 { value <= -(bound as f64) } else { value >= bound as f64 }
}

fn quantity(text: &str, units: &[(char, i64)]) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let (number, factor) =
        units.iter().find_map(|(unit, factor)| Some((text.strip_suffix(*unit)?, *factor))).unwrap_or((&text, 1));
    number.parse::<i64>().ok()?.checked_mul(factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_take_a_sign_and_a_unit() {
        for (text, expected) in
            [("5", Some(5)), ("-2K", Some(-2048)), ("1.5k", None), ("k", None), ("99999999999t", None)]
        {
            assert_eq!(quantity(text, SIZE_UNITS), expected, "{text}");
        }
    }
}
