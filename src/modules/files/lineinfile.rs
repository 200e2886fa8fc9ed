use super::text_file::{EDITED_FILE, TextFile, find_line, join_lines, lines_of, regex, terminated};
use super::{Disk, PERMISSIONS};
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("line", Type::Text, "The line that the file should have.").aliases(&["value"]),
    Parameter::new("state", Type::Text, "`absent` removes every matching line.")
        .choices(&["absent", "present"])
        .default("present"),
    Parameter::new("regexp", Type::Text, "The last line that matches is the one to replace.").aliases(&["regex"]),
    Parameter::new("search_string", Type::Text, "As `regexp`, but plain text."),
    Parameter::new("backrefs", Type::Bool, "`line` refers to groups of `regexp`, and is never added.").default("false"),
    Parameter::new("insertafter", Type::Text, "A new line goes after the last match of this, or at `EOF`."),
    Parameter::new("insertbefore", Type::Text, "A new line goes before the last match of this, or at `BOF`."),
    Parameter::new("firstmatch", Type::Bool, "Use the first match instead of the last.").default("false"),
    Parameter::new("create", Type::Bool, "Create the file if it is missing.").default("false"),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.lineinfile",
    "Adds, replaces or removes one line of a text file.",
    &[EDITED_FILE, PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    args.at_most_one_of(&["insertbefore", "insertafter"])?;
    args.at_most_one_of(&["regexp", "search_string"])?;
    if args.text("regexp").or(args.text("search_string")) == Some("") {
        call.warn("an empty regexp or search_string matches every line");
    }
    let disk = Disk::of(call).await?;
    let file = TextFile::open(&disk, &disk.path("path").await?).await?.with_plain_line_ends();
    let mut report = Report::default();
    let (text, message) = if args.text("state") == Some("absent") {
        let (text, found) = without_line(&file.text, args)?;
        if file.stat.is_none() {
            return Ok(Report::message("file not present"));
        }
        report = report.with("found", found);
        (text, format!("{found} line(s) removed"))
    } else {
        let (text, message) = with_line(&file.text, args)?;
        match file.stat {
            None if !args.flag("create") => return Err(file.missing("Destination")),
            None if text.is_empty() => return Ok(Report::message("").with("backup", "")),
            _ => (text, message.into()),
        }
    };
    let saved = file.save(&disk, &text, &message).await?;
    Ok(report.with("msg", saved.message).with("backup", saved.backup.unwrap_or_default()))
}

fn is_exactly(line: &str, wanted: &str) -> bool {
    line.trim_end_matches(['\r', '\n']) == wanted
}

/// Whether a line is one that `regexp` or `search_string` means; `None` if the task has neither.
fn selector(args: &Arguments) -> Result<Option<impl Fn(&str) -> Result<bool, Failure>>, Failure> {
    let (pattern, text) = (args.text("regexp").map(regex).transpose()?, args.text("search_string"));
    Ok((pattern.is_some() || text.is_some()).then_some(move |line: &str| match &pattern {
        Some(pattern) => Ok(pattern.is_found(line)?),
        None => Ok(text.is_some_and(|text| line.contains(text))),
    }))
}

fn without_line(text: &str, args: &Arguments) -> Result<(String, usize), Failure> {
    let (selector, exact) = (selector(args)?, args.text("line"));
    if selector.is_none() && exact.is_none() {
        return Err(Failure::invalid("one of line, search_string, or regexp is required with state=absent"));
    }
    let (mut kept, mut found) = (String::new(), 0);
    for line in lines_of(text) {
        let is_unwanted = match &selector {
            Some(selects) => selects(line)?,
            None => exact.is_some_and(|exact| is_exactly(line, exact)),
        };
        if is_unwanted { found += 1 } else { kept.push_str(line) }
    }
    Ok((kept, found))
}

fn with_line(text: &str, args: &Arguments) -> Result<(String, &'static str), Failure> {
    let wanted = args.text("line").ok_or_else(|| Failure::invalid("line is required with state=present"))?;
    let backrefs = args.flag("backrefs");
    if backrefs && args.text("regexp").is_none() {
        return Err(Failure::invalid("regexp is required with backrefs=true"));
    }
    let (mut lines, mut line) = (lines_of(text), terminated(wanted));
    let selected =
        selector(args)?.map(|selects| find_line(&lines, args.flag("firstmatch"), selects)).transpose()?.flatten();
    if let Some(index) = selected.filter(|_| backrefs) {
        let pattern = regex(args.required_text("regexp")?)?;
        if let Some(captures) = pattern.search(lines[index])? {
            line = terminated(&pattern.expand(&captures, wanted)?);
        }
    }
    let message = match selected.map_or_else(|| place(&lines, wanted, args), |index| Ok(Place::Over(index)))? {
        Place::Over(index) => {
            lines[index] = &line;
            "line replaced"
        }
        Place::Before(index) if !backrefs => {
            lines.insert(index, &line);
            "line added"
        }
        Place::Before(_) => "",
    };
    Ok((join_lines(&lines), message))
}

enum Place {
    Over(usize),
    Before(usize),
}

/// Where the line goes when `regexp` found none to replace.
fn place(lines: &[&str], wanted: &str, args: &Arguments) -> Result<Place, Failure> {
    let (after, before) = (args.text("insertafter"), args.text("insertbefore"));
    let first = args.flag("firstmatch");
    let is_at_start = after.or(before) == Some("BOF");
    let anchor = match after.filter(|after| *after != "EOF").or(before).filter(|text| !is_at_start && !text.is_empty())
    {
        Some(pattern) => {
            let pattern = regex(pattern)?;
            find_line(lines, first, |line| Ok(!is_exactly(line, wanted) && pattern.is_found(line)?))?
        }
        None => None,
    };
    // With `firstmatch`, Ansible looks for the line itself no further than where it would go.
    let reach = anchor.filter(|_| first).map_or(lines.len(), |anchor| anchor + 1 + usize::from(after.is_some()));
    Ok(match (lines.iter().take(reach).rposition(|line| is_exactly(line, wanted)), anchor) {
        (Some(index), _) => Place::Over(index),
        (None, Some(anchor)) => Place::Before(anchor + usize::from(after.is_some())),
        (None, None) => Place::Before(if is_at_start { 0 } else { lines.len() }),
    })
}
