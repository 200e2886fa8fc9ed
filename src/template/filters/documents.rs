//! JSON and YAML, written and read.

use libyaml_safer::{Break, ScalarStyle};

use super::layout::indentation;
use super::{Filters, or_in_python};
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail, fault};
use crate::template::object::{Data, Python, Value, export_for_yaml, export_strictly, list};
use crate::template::python::markup;
use crate::value::JsonStyle;
use crate::yaml::{self, YamlStyle};

pub const FILTERS: Filters = &[
    ("to_json", |value, args| {
        or_in_python("to_json", |it, args| to_json(it, args, JsonStyle::one_line()), value, args)
    }),
    ("to_nice_json", |value, args| or_in_python("to_nice_json", to_nice_json, value, args)),
    ("tojson", json_for_html),
    ("from_json", |text, args| or_in_python("from_json", from_json, text, args)),
    ("to_yaml", |value, args| to_yaml(value, args, YamlStyle::compact())),
    ("to_nice_yaml", |value, mut args| {
        args.name_positional(&["indent"]);
        to_yaml(value, args, YamlStyle::nice())
    }),
    ("from_yaml", from_yaml),
    ("from_yaml_all", from_yaml_all),
];

fn to_nice_json(value: &Value, mut args: Args) -> Result<Value> {
    args.name_positional(&["indent", "sort_keys"]);
    to_json(value, args, JsonStyle::nice())
}

fn to_json(value: &Value, mut args: Args, mut style: JsonStyle) -> Result<Value> {
    leave_to_python(&args, &["profile"])?;
    let indent = args.take("indent");
    if indent.value.is_some() {
        style.indent = indent.given().map(|_| indentation(&indent, 0)).transpose()?;
    }
    if style.indent.is_some() {
        style.item_separator = ",".into();
    }
    if let Some(separators) = args.take("separators").given() {
        let [item, key] = &separators.items()?[..] else { fail!("'separators' must be a pair") };
        (style.item_separator, style.key_separator) = (item.string()?.into(), key.string()?.into());
    }
    style.sort_keys = args.take("sort_keys").flag_or(style.sort_keys);
    style.ensure_ascii = args.take("ensure_ascii").flag_or(true);
    // These choose between ways to treat values that are all plain here.
    for name in ["check_circular", "skipkeys", "preprocess_unsafe", "vault_to_text"] {
        args.take(name);
    }
    let data = export_strictly(value)?;
    if !args.take("allow_nan").flag_or(true) && !is_finite(&data) {
        fail!("JSON has no NaN or Infinity");
    }
    args.none(style.write(&data))
}

fn leave_to_python(args: &Args, options: &[&str]) -> Result<()> {
    match args.named.iter().find(|(name, _)| options.contains(&name.as_ref())) {
        Some((name, _)) => Err(Fault::lacking(format!("'{name}' is not one of its native options"))),
        None => Ok(()),
    }
}

fn is_finite(data: &Data) -> bool {
    match data {
        Data::Float(number) => number.is_finite(),
        Data::List(items) => items.iter().all(is_finite),
        Data::Map(map) => map.values().all(is_finite),
        _ => true,
    }
}

fn json_for_html(value: &Value, mut args: Args) -> Result<Value> {
    args.name_positional(&["indent"]);
    let json = to_json(value, args, JsonStyle { sort_keys: true, ..JsonStyle::one_line() })?.text()?;
    let escape = |json: String, special: char| json.replace(special, &format!("\\u{:04x}", u32::from(special)));
    Ok(Value::from_safe_string("<>&'".chars().fold(json, escape)))
}

fn from_json(text: &Value, args: Args) -> Result<Value> {
    leave_to_python(&args, &["profile", "strict"])?;
    let json = text.string()?;
    // Half of a surrogate pair is how Python writes a byte that is not UTF-8.
    let refusal = |error| if json.contains(r"\udc") { fault(error).left_to_python() } else { fault(error) };
    let data = Data::from_json(json).map_err(refusal)?;
    args.none(args.scope.import(&data)?)
}

fn to_yaml(value: &Value, mut args: Args, mut style: YamlStyle) -> Result<Value> {
    let flow = args.take("default_flow_style");
    if flow.value.is_some() {
        style.flow = flow.given().map(Value::is_true);
    }
    let small = |number: i128| number.clamp(-1, i32::MAX.into()) as i32;
    style.indent = small(args.take("indent").integer_or(style.indent.into())?);
    style.width = small(args.take("width").or(style.width).number()? as i128);
    style.sort_keys = args.take("sort_keys").flag_or(true);
    style.allow_unicode = args.take("allow_unicode").flag_or(true);
    style.canonical = args.take("canonical").flag();
    style.explicit_start = args.take("explicit_start").flag();
    style.explicit_end = args.take("explicit_end").flag();
    style.scalars = match args.take("default_style").choice(&["", "'", "\"", "|", ">"])? {
        "'" => ScalarStyle::SingleQuoted,
        "\"" => ScalarStyle::DoubleQuoted,
        "|" => ScalarStyle::Literal,
        ">" => ScalarStyle::Folded,
        _ => ScalarStyle::Plain,
    };
    style.line_break = match args.take("line_break").choice(&["\n", "\r\n", "\r"])? {
        "\r\n" => Break::CrLn,
        "\r" => Break::Cr,
        _ => Break::Ln,
    };
    let vault_behavior = args.take("vault_behavior").choice(&["decrypt", "keep_encrypted", "redact", "fail"])?;
    args.take("encoding").choice(&["utf-8"])?;
    style.aliases = true;
    args.none(style.write(&export_for_yaml(value, args.scope.engine(), vault_behavior)?)?)
}

/// The position is inside the text, not in a file, so the template's own is the one to show.
fn unreadable(error: crate::source::Diagnostic) -> Fault {
    Fault::new(error.to_string())
}

/// Anything but text is taken to be parsed already.
fn from_yaml(value: &Value, args: Args) -> Result<Value> {
    markup::refuse_for_yaml(value)?;
    let parse = |text| args.scope.import(&yaml::parse_data(text).map_err(unreadable)?);
    args.none(value.as_str().map_or(Ok(value.clone()), parse)?)
}

fn from_yaml_all(value: &Value, args: Args) -> Result<Value> {
    markup::refuse_for_yaml(value)?;
    let parse = |text| args.scope.import(&yaml::parse_data_documents(text).map_err(unreadable)?.into());
    let unparsed = if value.is_none() { list(None::<Value>) } else { value.clone() };
    args.none(value.as_str().map_or(Ok(unparsed), parse)?)
}
