use std::ops::Range;

use super::text_file::{EDITED_FILE, TextFile};
use super::{Disk, PERMISSIONS};
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};
use crate::template::{RegexFlags, python_regex};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("regexp", Type::Text, "What to replace. `^` and `$` match at every line.").required(),
    Parameter::new("replace", Type::Text, r"The replacement, with groups as `\1` or `\g<name>`.").default(""),
    Parameter::new("after", Type::Text, "Replace only after the first match of this."),
    Parameter::new("before", Type::Text, "Replace only before a match of this."),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.replace",
    "Replaces every match of a regular expression in a file.",
    &[EDITED_FILE, PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let disk = Disk::of(call).await?;
    let file = TextFile::open(&disk, &disk.path("path").await?).await?.with_plain_line_ends();
    if file.stat.is_none() {
        return Err(file.missing("Path"));
    }
    let Some(section) = section(&file.text, &call.args)? else {
        return Ok(Report::message("Pattern for before/after params did not match the given file").with("rc", 0));
    };
    let pattern =
        python_regex(call.args.required_text("regexp")?, RegexFlags { multiline: true, ..RegexFlags::default() })?;
    let (replaced, count) = pattern.replace(&file.text[section.clone()], call.args.required_text("replace")?, 0)?;
    let text = [&file.text[..section.start], &replaced, &file.text[section.end..]].concat();
    let saved = file.save(&disk, &text, &format!("{count} replacements made")).await?;
    Ok(Report::message(saved.message).with("rc", 0).with_backup(saved.backup))
}

/// The part of the text between `after` and `before`.
fn section(text: &str, args: &Arguments) -> Result<Option<Range<usize>>, Failure> {
    let bound = |name| args.text(name).filter(|pattern| !pattern.is_empty());
    let compile = |pattern: &str| python_regex(pattern, RegexFlags { dot_all: true, ..RegexFlags::default() });
    let pattern = match (bound("after"), bound("before")) {
        (None, None) => return Ok(Some(0..text.len())),
        (Some(after), None) => {
            return Ok(compile(after)?.search(text)?.and_then(|captures| Some(captures.get(0)?.end()..text.len())));
        }
        (None, Some(before)) => format!("(?P<section>.*){before}"),
        (Some(after), Some(before)) => format!("{after}(?P<section>.*?){before}"),
    };
    let pattern = compile(&pattern)?;
    Ok(pattern.search(text)?.and_then(|captures| Some(captures.get(pattern.group("section")?)?.range())))
}
