//! A local fact in the INI dialect of Python's `configparser`.

use indexmap::IndexMap;

use crate::value::Map;

type Section = IndexMap<String, String>;

/// How deep `%(name)s` may lead. It ends a ring too.
const MAX_REFERENCES: usize = 10;

/// Each section inherits from `[DEFAULT]`, which is not returned itself.
pub fn parse(text: &str) -> Option<Map> {
    let mut sections = sections(text)?;
    let defaults = sections.shift_remove("DEFAULT").unwrap_or_default();
    let complete = |(name, mut own): (&str, Section)| {
        defaults.iter().for_each(|(key, value)| _ = own.entry(key.clone()).or_insert_with(|| value.clone()));
        let values = own.keys().map(|key| Some((key, value_of(key, &own, MAX_REFERENCES)?)));
        Some((name.to_owned(), values.collect::<Option<Map>>()?))
    };
    sections.into_iter().map(complete).collect()
}

/// A value goes on over blank lines, and over lines that are indented further than its key.
fn sections(text: &str) -> Option<IndexMap<&str, Section>> {
    let mut sections = IndexMap::<&str, Section>::new();
    let mut key_indentation = None;
    for whole in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let (line, indentation) = (whole.trim(), whole.len() - whole.trim_start().len());
        if key_indentation.is_some_and(|key| line.is_empty() || indentation > key) {
            sections.last_mut()?.1.last_mut()?.1.extend(["\n", line]);
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|heading| heading.rsplit_once(']')) {
            key_indentation = None;
            sections.insert(name, Section::new()).is_none().then_some(())?;
        } else if !line.is_empty() {
            let (key, value) = line.split_once(['=', ':'])?;
            key_indentation = Some(indentation);
            sections.last_mut()?.1.insert(key.trim().to_lowercase(), value.trim().into()).is_none().then_some(())?;
        }
    }
    Some(sections)
}

/// With `%%` and `%(name)s` replaced.
fn value_of(key: &str, section: &Section, depth: usize) -> Option<String> {
    let (mut value, mut rest) = (String::new(), section.get(key)?.trim_end());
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
