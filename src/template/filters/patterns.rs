//! Filters with regular expressions.

use super::Filters;
use crate::template::arguments::Args;
use crate::template::fault::{Result, fail};
use crate::template::object::{Python, Value, list, tuple};
use crate::template::python::regex::{Captures, regex_from};

pub const FILTERS: Filters =
    &[("regex_replace", replace), ("regex_search", search), ("regex_findall", find_all), ("regex_escape", escape)];

fn replace(value: &Value, args: Args) -> Result<Value> {
    let [pattern, replacement, ignore_case, multiline, count, required] =
        args.bind(["pattern", "replacement", "ignorecase", "multiline", "count", "mandatory_count"])?;
    let regex = regex_from(pattern.or("").string()?, &ignore_case, &multiline)?;
    let count = usize::try_from(count.integer_or(0)?).unwrap_or(0);
    let (text, replaced) = regex.replace(&value.text()?, replacement.or("").string()?, count)?;
    match required.integer_or(0)? {
        required if required != 0 && required != replaced as i128 => {
            fail!("the pattern should match {required} times, but matches {replaced} times")
        }
        _ => Ok(text.into()),
    }
}

fn search(value: &Value, mut args: Args) -> Result<Value> {
    let (ignore_case, multiline) = (args.take("ignorecase"), args.take("multiline"));
    let pattern = args.shift().map_or_else(|| args.take("regex").required(), Ok)?;
    let (regex, text, references) =
        (regex_from(pattern.string()?, &ignore_case, &multiline)?, value.text()?, args.rest()?);
    let Some(found) = regex.search(&text)? else { return Ok(().into()) };
    let group = |number| Value::from(found.get(number).map(|group| group.as_str()));
    let referenced = |reference: &Value| {
        let name =
            reference.string()?.strip_prefix('\\').map(|name| name.trim_start_matches("g<").trim_end_matches('>'));
        match name.and_then(|name| regex.group(name)) {
            Some(number) => Ok(group(number)),
            None => fail!("'{reference}' is not one of the pattern's groups, such as \\1 or \\g<name>"),
        }
    };
    Ok(if references.is_empty() {
        group(0)
    } else {
        list(references.iter().map(referenced).collect::<Result<Vec<_>>>()?)
    })
}

fn find_all(value: &Value, args: Args) -> Result<Value> {
    let [pattern, multiline, ignore_case] = args.bind(["regex", "multiline", "ignorecase"])?;
    let (regex, text) = (regex_from(&pattern.string()?, &ignore_case, &multiline)?, value.text()?);
    let shape = |found: Captures| {
        let group = |number| Value::from(found.get(number).map_or("", |group| group.as_str()));
        if found.len() <= 2 { group(found.len() - 1) } else { tuple((1..found.len()).map(group)) }
    };
    Ok(list(regex.find_all(&text).map(|found| found.map(shape)).collect::<Result<Vec<_>, _>>()?))
}

fn escape(value: &Value, args: Args) -> Result<Value> {
    let [dialect] = args.bind(["re_type"])?;
    let special = match dialect.choice(&["python", "posix_basic"])? {
        "python" => "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c",
        _ => "].[^$*\\",
    };
    let escaped = |character| special.contains(character).then_some('\\').into_iter().chain([character]);
    Ok(value.text()?.chars().flat_map(escaped).collect::<String>().into())
}
