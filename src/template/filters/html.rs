//! Jinja's filters for HTML and XML.

use super::Filters;
use crate::template::arguments::Args;
use crate::template::fault::{Result, fail};
use crate::template::object::{Python, Value};
use crate::template::python::markup::{escape, escaped, strip_tags};
use crate::template::python::regex::{RegexFlags, python_regex};

pub const FILTERS: Filters = &[
    ("escape e", |value, args| args.none(escaped(value)?)),
    ("forceescape", |value, args| args.none(Value::from_safe_string(escape(&value.text()?)))),
    ("safe", |value, args| args.none(Value::from_safe_string(value.text()?))),
    ("striptags", |value, args| args.none(strip_tags(&value.text()?)?)),
    ("xmlattr", xmlattr),
    ("urlize", urlize),
];

fn xmlattr(value: &Value, args: Args) -> Result<Value> {
    let [leading_space] = args.bind(["autospace"])?;
    let mut out = String::new();
    for (name, value) in value.mapping()?.entries()?.iter().filter(|(_, value)| !value.is_none()) {
        if name.string()?.contains(|character: char| character.is_whitespace() || "/>=".contains(character)) {
            fail!("'{name}' cannot be an attribute's name");
        }
        out.push_str(&format!(" {}=\"{}\"", escaped(name)?, escaped(value)?));
    }
    Ok(if leading_space.flag_or(true) { &out } else { out.trim_start() }.into())
}

fn urlize(value: &Value, args: Args) -> Result<Value> {
    const END: &str = r"(?=(?:[).,]|&gt;)*(?:\s|$))";
    const WEB: &str = r"(?:https?://|www\.)\S+?|[\w%.-]+\.(?:com|net|int|edu|gov|org|info|mil)(?:[:/?#]\S*?)??";
    const MAIL: &str = r"[^\s(:]+@\w[\w.-]*\.\w+";
    let [limit, nofollow, target, relation] = args.bind(["trim_url_limit", "nofollow", "target", "rel"])?;
    let relation = relation.string_or("")? + if nofollow.flag() { " nofollow noopener" } else { " noopener" };
    let relation = Vec::from_iter(relation.split_whitespace().collect::<std::collections::BTreeSet<_>>()).join(" ");
    let target = target.optional_string()?.map(|name| format!(" target=\"{}\"", escape(&name))).unwrap_or_default();
    let limit = limit.optional_integer()?.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);

    let links = python_regex(&format!(r"(?<![^\s(;])(?:({WEB})|(?:mailto:)?({MAIL})){END}"), RegexFlags::default())?;
    let (text, mut out, mut copied) = (escaped(value)?.text()?, String::new(), 0);
    for found in links.find_all(&text) {
        let found = found?;
        let Some(whole) = found.get(0) else { continue };
        out.push_str(&text[copied..whole.start()]);
        copied = whole.end();
        out.push_str(&match (whole.as_str(), found.get(2)) {
            (_, Some(mail)) => format!("<a href=\"mailto:{0}\">{0}</a>", mail.as_str()),
            (url, None) => {
                let scheme = if url.contains("://") { "" } else { "https://" };
                let shown = url.char_indices().nth(limit).map_or(url.into(), |(end, _)| format!("{}...", &url[..end]));
                format!("<a href=\"{scheme}{url}\" rel=\"{}\"{target}>{shown}</a>", escape(&relation))
            }
        });
    }
    Ok((out + &text[copied..]).into())
}
