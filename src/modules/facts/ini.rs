//! A local fact in INI, as Python's `configparser` gives its values.

use indexmap::IndexMap;

use crate::config_parser::{DEFAULT, Dialect};
use crate::source::Source;
use crate::value::Map;

type Section<'a> = IndexMap<&'a str, &'a str>;

/// How deep `%(name)s` may lead. It ends a ring too.
const MAX_REFERENCES: usize = 10;

/// Each section inherits from `[DEFAULT]`, which is not returned itself.
pub fn parse(text: &str) -> Option<Map> {
    let sections = Dialect::default().parse(&Source::new("", text)).ok()?;
    let complete = |name: &String| {
        let mut own = Section::new();
        for (key, (value, _)) in
            [name, DEFAULT].into_iter().filter_map(|name| sections.get(name)).flat_map(|section| &section.entries)
        {
            own.entry(key).or_insert(value.as_deref()?);
        }
        let values = own.keys().map(|key| Some((*key, value_of(key, &own, MAX_REFERENCES)?)));
        Some((name.clone(), values.collect::<Option<Map>>()?))
    };
    sections.keys().filter(|name| *name != DEFAULT).map(complete).collect()
}

/// With `%%` and `%(name)s` replaced.
fn value_of(key: &str, section: &Section<'_>, depth: usize) -> Option<String> {
    let (mut value, mut rest) = (String::new(), *section.get(key)?);
    while let Some((before, after)) = rest.split_once('%') {
        let (inserted, tail) = match after.strip_prefix('%') {
            Some(tail) => ("%".into(), tail),
            None => {
                let (name, tail) = after.strip_prefix('(')?.split_once(")s")?;
                (value_of(&name.to_lowercase(), section, depth.checked_sub(1)?)?, tail)
            }
        };
        value.extend([before, &inserted]);
        rest = tail;
    }
    Some(value + rest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_python_refuses_is_refused() {
        for text in ["junk", "a = outside", "[s]\nflag", "[s]\na=1\nA=2", "[s]\n[s]", "[s]\na=5%", "[s]\na=%(a)s"] {
            assert_eq!(super::parse(text), None, "{text}");
        }
    }
}
