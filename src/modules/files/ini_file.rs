use std::ops::Range;

use super::text_file::{TextFile, lines_of, terminated};
use super::{BACKUP, Disk, PERMISSIONS};
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};
use crate::value::{Value, bytes_from_text};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("path", Type::Text, "The file to edit.").aliases(&["dest"]).required(),
    Parameter::new("section", Type::Text, "The section. Without it, the lines above the first one."),
    Parameter::new("option", Type::Text, "The option. Without it, `absent` removes the section."),
    Parameter::new("value", Type::Text, "The option's value."),
    Parameter::new("values", Type::List, "Several values, one line each."),
    Parameter::new("state", Type::Text, "Whether it should be there.")
        .choices(&["absent", "present"])
        .default("present"),
    Parameter::new("exclusive", Type::Bool, "Replace or remove the option's other values too.").default("true"),
    Parameter::new(
        "section_has_values",
        Type::List,
        "Picks among sections of one name, by `option` and `value` or `values`.",
    ),
    Parameter::new("allow_no_value", Type::Bool, "An option may stand alone, with no `=`.").default("false"),
    Parameter::new("no_extra_spaces", Type::Bool, "Write no blanks around `=`.").default("false"),
    Parameter::new("ignore_spaces", Type::Bool, "Leave a line that differs only in those blanks.").default("false"),
    Parameter::new("modify_inactive_option", Type::Bool, "Reuse a line that is commented out.").default("true"),
    Parameter::new("create", Type::Bool, "Create the file if it is missing.").default("true"),
    Parameter::new("follow", Type::Bool, "Write through a link instead of replacing it.").default("false"),
    BACKUP,
];

pub static MODULE: Module = Module::new(
    "community.general.ini_file",
    "Sets or removes options and sections of an INI file.",
    &[PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let edit = Edit::of(&call.args)?;
    let disk = Disk::of(call).await?;
    let path = disk.path("path").await?;
    let file = TextFile::open(&disk, &path).await?.with_plain_line_ends();
    if file.stat.is_none() && !call.args.flag("create") {
        return Err(file.missing("Destination"));
    }
    let (text, message) = edit.apply(&file.text);
    let backup = match &file.stat {
        None if text.is_empty() => None,
        old if file.path != path && text != file.text && !call.args.flag("follow") => {
            let (payload, permissions) = (bytes_from_text(&text).into(), disk.permissions().await?);
            disk.put_over_link(&path, (&file.path, old.as_ref()), &payload, &permissions).await?.backup
        }
        _ => file.save(&disk, &text, message).await?.backup,
    };
    let message = if text == file.text || text == terminated(&file.text) { "OK" } else { message };
    Ok(disk
        .report(&path, file.stat.filter(|_| file.path == path))
        .await?
        .with("msg", message)
        .with("path", path)
        .with_backup(backup))
}

struct Edit<'a> {
    args: &'a Arguments,
    section: Option<&'a str>,
    values: Vec<String>,
    /// Options that the section must have, each with values that it must have.
    conditions: Vec<(String, Vec<String>)>,
}

/// A line that sets an option.
struct Setting<'a> {
    is_active: bool,
    /// A comment that only names the option, as the heading of its documentation does.
    is_mention: bool,
    value: &'a str,
}

fn setting<'a>(line: &'a str, option: &str) -> Option<Setting<'a>> {
    const BLANKS: [char; 2] = [' ', '\t'];
    let line = line.trim_start_matches(BLANKS).trim_end_matches('\n');
    let uncommented = line.strip_prefix(['#', ';']);
    let rest = uncommented.unwrap_or(line).trim_start_matches(BLANKS).strip_prefix(option)?.trim_start_matches(BLANKS);
    let value = if rest.is_empty() { rest } else { rest.strip_prefix('=')?.trim_start_matches(BLANKS) };
    Some(Setting { is_active: uncommented.is_none(), is_mention: uncommented.is_some() && rest.is_empty(), value })
}

impl<'a> Edit<'a> {
    fn of(args: &'a Arguments) -> Result<Self, Failure> {
        args.at_most_one_of(&["value", "values"])?;
        let values = values_of(&args.all().clone().into());
        if args.text("state") == Some("present") && values.is_empty() && !args.flag("allow_no_value") {
            return Err(Failure::invalid(
                "Parameter 'value(s)' must be defined if state=present and allow_no_value=False.",
            ));
        }
        let conditions = args.list("section_has_values").iter().map(|entry| {
            let option =
                entry.get("option").ok_or_else(|| Failure::invalid("each of section_has_values needs an option"))?;
            Ok((option.to_string(), values_of(entry)))
        });
        let section = args.text("section").filter(|section| !section.is_empty());
        Ok(Self { args, section, values, conditions: conditions.collect::<Result<_, Failure>>()? })
    }

    fn apply(&self, text: &str) -> (String, &'static str) {
        let (mark, body) = text.strip_prefix('\u{feff}').map_or(("", text), |body| ("\u{feff}", body));
        let mut lines: Vec<String> = lines_of(body).into_iter().map(terminated).collect();
        let option = self.args.text("option").filter(|option| !option.is_empty());
        let is_present = self.args.text("state") == Some("present");
        if lines.is_empty() && is_present {
            lines.push("\n".into());
        }
        let message = match (self.find_section(&lines), option) {
            (None, _) if is_present => self.add_section(&mut lines, option),
            (None, _) => "OK",
            (Some(range), Some(option)) => {
                let mut section: Vec<String> = lines[range.clone()].to_vec();
                let message =
                    if is_present { self.set(&mut section, option) } else { self.unset(&mut section, option) };
                lines.splice(range, section);
                message
            }
            (Some(_), None) if is_present => "OK",
            (Some(range), None) => {
                lines.drain(range);
                "section removed"
            }
        };
        (format!("{mark}{}", lines.concat()), message)
    }

    /// The section's lines, from its heading to the next.
    fn find_section(&self, lines: &[String]) -> Option<Range<usize>> {
        let end_from =
            |start: usize| (start..lines.len()).find(|index| lines[*index].starts_with('[')).unwrap_or(lines.len());
        let Some(name) = self.section else { return Some(0..end_from(0)) };
        let is_heading = |line: &str| {
            let rest = line.strip_prefix('[').and_then(|rest| rest.trim_start().strip_prefix(name.trim()));
            rest.is_some_and(|rest| rest.trim_start().starts_with(']'))
        };
        let mut sections =
            (0..lines.len()).filter(|index| is_heading(&lines[*index])).map(|start| start..end_from(start + 1));
        sections.find(|range| {
            self.conditions.iter().all(|(option, values)| {
                let mut settings = lines[range.clone()].iter().filter_map(|line| setting(line, option));
                settings.any(|found| values.is_empty() || values.iter().any(|value| value == found.value))
            })
        })
    }

    fn line(&self, option: &str, value: Option<&str>) -> String {
        match value {
            None => format!("{option}\n"),
            Some(value) if self.args.flag("no_extra_spaces") => format!("{option}={value}\n"),
            Some(value) => format!("{option} = {value}\n"),
        }
    }

    /// One line for each value, or the bare option if there is none.
    fn lines(&self, option: &str, values: &[String]) -> Vec<String> {
        match values {
            [] => vec![self.line(option, None)],
            _ => values.iter().map(|value| self.line(option, Some(value))).collect(),
        }
    }

    fn add_section(&self, lines: &mut Vec<String>, option: Option<&str>) -> &'static str {
        lines.push(format!("[{}]\n", self.section.unwrap_or_default()));
        let mut own = self.values.clone();
        for (name, values) in &self.conditions {
            if Some(name.as_str()) == option {
                own.extend(values.iter().filter(|value| !self.values.contains(value)).cloned());
            } else if !values.is_empty() || self.args.flag("allow_no_value") {
                lines.extend(self.lines(name, values));
            }
        }
        lines.extend(option.into_iter().flat_map(|option| self.lines(option, &own)));
        if option.is_some() { "section and option added" } else { "only section added" }
    }

    fn set(&self, section: &mut Vec<String>, option: &str) -> &'static str {
        let (may_be_bare, reuses_comments) =
            (self.args.flag("allow_no_value"), self.args.flag("modify_inactive_option"));
        let mut missing: Vec<Option<&str>> = self.values.iter().map(|value| Some(value.as_str())).collect();
        missing.extend(self.values.is_empty().then_some(None));
        // Lines that have a wanted value stay where they are. The option's other lines are spare.
        let mut spare = Vec::new();
        for (index, line) in section.iter_mut().enumerate() {
            let Some(found) = setting(line, option).filter(|found| found.is_active || reuses_comments) else {
                continue;
            };
            let Some(position) = missing.iter().position(|value| value.is_none_or(|value| value == found.value)) else {
                spare.extend((!found.is_mention).then_some(index));
                continue;
            };
            let value = missing.remove(position);
            if !(self.args.flag("ignore_spaces") && found.is_active && value.unwrap_or_default() == found.value) {
                *line = self.line(option, value.filter(|value| !value.is_empty() || !may_be_bare));
            }
        }
        if self.args.flag("exclusive") && !may_be_bare {
            let (reused, surplus) = spare.split_at(spare.len().min(missing.len()));
            for (index, value) in reused.iter().zip(missing.drain(..reused.len())) {
                section[*index] = self.line(option, value);
            }
            surplus.iter().for_each(|index| section[*index].clear());
        }
        let is_content = |line: &String| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';']);
        let end = section.iter().rposition(is_content).map_or(0, |last| last + 1);
        section.splice(end..end, missing.iter().map(|value| self.line(option, *value)));
        if missing.is_empty() { "option changed" } else { "option added" }
    }

    fn unset(&self, section: &mut Vec<String>, option: &str) -> &'static str {
        let is_meant =
            |found: Setting| self.args.flag("exclusive") || self.values.iter().any(|value| value == found.value);
        section.retain(|line| !setting(line, option).filter(|found| found.is_active).is_some_and(is_meant));
        "option changed"
    }
}

/// The `value` or the distinct `values` of a mapping.
fn values_of(entry: &Value) -> Vec<String> {
    let many = entry.get("values").and_then(Value::as_list).unwrap_or_default();
    let all = entry.get("value").into_iter().chain(many).filter(|value| !value.is_null());
    all.map(Value::to_string).collect::<indexmap::IndexSet<_>>().into_iter().collect()
}
