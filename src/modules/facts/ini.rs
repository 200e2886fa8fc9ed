//! A local fact in INI, as Python's `configparser` gives its values.

use crate::config_parser::{self, DEFAULT, Dialect};
use crate::source::Source;
use crate::value::Map;

/// Each section inherits from `[DEFAULT]`, which is not returned itself.
pub fn parse(text: &str) -> Option<Map> {
    let dialect = Dialect::default();
    let sections = dialect.parse(&Source::new("", text)).ok()?;
    let complete = |name: &String| {
        let written = config_parser::values(&sections, [name, DEFAULT]);
        let values = written.iter().map(|(key, value)| Some((*key, dialect.interpolate((*value)?, &written)?)));
        Some((name.clone(), values.collect::<Option<Map>>()?))
    };
    sections.keys().filter(|name| *name != DEFAULT).map(complete).collect()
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
