use super::text_file::{EDITED_FILE, TextFile, find_line, join_lines, lines_of, regex, terminated};
use super::{Disk, PERMISSIONS};
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("block", Type::Text, "The text between the markers. If empty, the block is removed.")
        .aliases(&["content"])
        .default(""),
    Parameter::new("state", Type::Text, "Whether the block should be there.")
        .choices(&["absent", "present"])
        .default("present"),
    Parameter::new("marker", Type::Text, "The line above and below the block.")
        .default("# {mark} ANSIBLE MANAGED BLOCK"),
    Parameter::new("marker_begin", Type::Text, "`{mark}` above the block.").default("BEGIN"),
    Parameter::new("marker_end", Type::Text, "`{mark}` below the block.").default("END"),
    Parameter::new("insertafter", Type::Text, "A new block goes after the last match of this, or at `EOF`."),
    Parameter::new("insertbefore", Type::Text, "A new block goes before the last match of this, or at `BOF`."),
    Parameter::new("prepend_newline", Type::Bool, "Keep a blank line above the block.").default("false"),
    Parameter::new("append_newline", Type::Bool, "Keep a blank line below the block.").default("false"),
    Parameter::new("create", Type::Bool, "Create the file if it is missing.").default("false"),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.blockinfile",
    "Keeps a block of lines between two markers in a text file.",
    &[EDITED_FILE, PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    args.at_most_one_of(&["insertbefore", "insertafter"])?;
    let disk = Disk::of(call).await?;
    let file = TextFile::open(&disk, &disk.path("path").await?).await?;
    let is_present = args.text("state") == Some("present");
    let block = args.text("block").filter(|block| is_present && !block.is_empty());
    let message = match (&file.stat, block) {
        (None, _) if !args.flag("create") => return Err(file.missing("Path")),
        (None, _) if !is_present => return Ok(Report::message(format!("File {} not present", file.path.display()))),
        (None, _) => "File created",
        (_, Some(_)) => "Block inserted",
        (_, None) => "Block removed",
    };
    let saved = file.save(&disk, &with_block(&file.text, block, args)?, message).await?;
    Ok(Report::message(saved.message).with_backup(saved.backup))
}

fn with_block(text: &str, block: Option<&str>, args: &Arguments) -> Result<String, Failure> {
    let marker = |mark| Ok::<_, Failure>(args.required_text("marker")?.replace("{mark}", args.required_text(mark)?));
    let (begin, end) = (marker("marker_begin")?, marker("marker_end")?);
    let mut lines = lines_of(text);
    let position = |marker: &str| lines.iter().rposition(|line| line.strip_suffix('\n').unwrap_or(line) == marker);
    let old = position(&begin).zip(position(&end)).map(|(begin, end)| begin.min(end)..begin.max(end) + 1);
    let Some(block) = block else {
        lines.drain(old.unwrap_or_default());
        return Ok(lines.concat());
    };
    let place = match old {
        Some(old) => old,
        None => place(text, &lines, args).map(|index| index..index)?,
    };
    let blank = |option, neighbour: Option<&&str>| {
        if args.flag(option) && neighbour.is_some_and(|line| *line != "\n") { "\n" } else { "" }
    };
    let (above, below) =
        (blank("prepend_newline", lines[..place.start].last()), blank("append_newline", lines.get(place.end)));
    let whole = format!("{above}{begin}\n{}{end}\n{below}", terminated(block));
    lines.splice(place, [whole.as_str()]);
    Ok(join_lines(&lines))
}

/// The line that a new block goes before.
fn place(text: &str, lines: &[&str], args: &Arguments) -> Result<usize, Failure> {
    let (pattern, is_after) = match (args.text("insertafter"), args.text("insertbefore")) {
        (None, Some("BOF")) => return Ok(0),
        (None, None) | (Some("EOF"), _) => return Ok(lines.len()),
        (Some(after), _) => (after, true),
        (None, Some(before)) => (before, false),
    };
    let flags = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')')).map_or("", |(flags, _)| flags);
    let spans_lines = flags.contains('m') && flags.chars().all(|flag| flag.is_ascii_alphabetic());
    let pattern = regex(pattern)?;
    let anchor = if spans_lines {
        let found = pattern.search(text)?.and_then(|captures| captures.get(0));
        found.map(|found| text[..if is_after { found.end() } else { found.start() }].matches('\n').count())
    } else {
        find_line(lines, false, |line| Ok(pattern.is_found(line)?))?
    };
    Ok(anchor.map_or(lines.len(), |anchor| lines.len().min(anchor + usize::from(is_after))))
}
