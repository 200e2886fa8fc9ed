//! Host patterns: `web:&prod:!w3`, `db[0]`, `*.example.com`, `~(web|db)\d+`.

use std::collections::HashSet;
use std::path::Path;

use fancy_regex::Regex;
use globset::GlobBuilder;

use super::address;
use super::graph::{Graph, HostId, IMPLICIT_LOCALHOST, Ids};
use crate::source::{Diagnostic, Source};

/// Commas separate terms. Without a comma so do colons and spaces, unless the whole is one address.
pub fn split(pattern: &str) -> Vec<&str> {
    let mut in_brackets = false;
    let separates = |character: char| {
        in_brackets = (in_brackets || character == '[') && character != ']';
        !in_brackets && (character == ':' || character.is_whitespace())
    };
    let terms: Vec<&str> = match pattern {
        _ if pattern.contains(',') => pattern.split(',').collect(),
        _ if address::parse(pattern).is_some() => vec![pattern],
        _ => pattern.split(separates).collect(),
    };
    terms.into_iter().map(str::trim).filter(|term| !term.is_empty()).collect()
}

/// One pattern for a list of them, each of which may use colons.
pub fn join(patterns: &[String]) -> String {
    patterns.iter().flat_map(|pattern| split(pattern)).flat_map(|term| [term, ","]).collect()
}

/// The terms of `--limit`, where `@FILE` stands for the file's lines.
pub fn split_limit(limit: &str) -> Result<Vec<String>, Diagnostic> {
    let mut terms = Vec::new();
    for term in split(limit) {
        match term.strip_prefix('@').map(Path::new) {
            Some(path) => {
                let source = Source::decode(path, &crate::files::read(path)?, false)?;
                terms.extend(source.text.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from));
            }
            None => terms.push(term.to_owned()),
        }
    }
    Ok(terms)
}

/// The union of the plain terms, narrowed by each `&` and `!`, wherever those stand.
/// Also returns the terms that match nothing.
pub fn select<'a>(graph: &Graph, terms: &[&'a str]) -> Result<(Vec<HostId>, Vec<&'a str>), Diagnostic> {
    let mut unmatched = Vec::new();
    let mut matches = |term: &'a str| {
        let hosts = matches(graph, term)?;
        unmatched.extend(hosts.is_none().then_some(term));
        Ok::<_, Diagnostic>(hosts.unwrap_or_default())
    };
    let (narrowing, mut plain): (Vec<&str>, Vec<&str>) = terms.iter().partition(|term| term.starts_with(['&', '!']));
    if plain.is_empty() && !narrowing.is_empty() {
        plain.push("all");
    }
    let mut selected = Ids::default();
    for term in plain {
        // A host wins over a group of the same name, but only in a plain term.
        selected.extend(graph.find_listed_host(term).map_or_else(|| matches(term), |host| Ok(vec![host]))?);
    }
    let mut excluded = HashSet::new();
    for term in narrowing {
        let hosts = matches(&term[1..])?;
        if term.starts_with('!') {
            excluded.extend(hosts);
        } else {
            let required: HashSet<HostId> = hosts.into_iter().collect();
            selected.retain(|host| required.contains(host));
        }
    }
    Ok((selected.into_iter().filter(|host| !excluded.contains(host)).collect(), unmatched))
}

/// `None` if no host and no group has such a name.
fn matches(graph: &Graph, term: &str) -> Result<Option<Vec<HostId>>, Diagnostic> {
    let Some((name, subscript)) = Subscript::split(term) else { return by_name(graph, term) };
    let pick = |hosts: Vec<HostId>| {
        let error = || Diagnostic::new(format!("'{term}' is out of range: '{name}' has {} hosts", hosts.len()));
        subscript.apply(&hosts).ok_or_else(error)
    };
    by_name(graph, name)?.map(pick).transpose()
}

fn by_name(graph: &Graph, name: &str) -> Result<Option<Vec<HostId>>, Diagnostic> {
    let (groups, hosts): (Vec<_>, Vec<_>) = match matcher(name)? {
        Some(is_match) => (
            graph.group_ids().filter(|id| is_match(graph.group_name(*id))).collect(),
            graph.host_ids().filter(|id| is_match(graph.host_name(*id))).collect(),
        ),
        None => match graph.find_group(name) {
            Some(group) => {
                (vec![group], graph.find_listed_host(name).into_iter().filter(|_| name.contains('.')).collect())
            }
            None => (Vec::new(), graph.find_listed_host(name).into_iter().collect()),
        },
    };
    let found: Vec<HostId> = groups.iter().flat_map(|group| graph.members(*group)).chain(hosts).collect();
    if let (true, Some(localhost)) = (found.is_empty(), graph.find_host(name)) {
        if localhost == IMPLICIT_LOCALHOST {
            graph.name_implicit_localhost(name);
        }
        return Ok(Some(vec![localhost]));
    }
    Ok((!found.is_empty() || !groups.is_empty()).then_some(found))
}

type Matcher = Box<dyn Fn(&str) -> bool>;

/// `None` for a name without wildcards, which is looked up instead.
fn matcher(name: &str) -> Result<Option<Matcher>, Diagnostic> {
    let invalid = |error: &dyn std::fmt::Display| Diagnostic::new(format!("'{name}' is not a valid pattern: {error}"));
    if let Some(expression) = name.strip_prefix('~') {
        let regex = Regex::new(&format!("^(?:{expression})")).map_err(|error| invalid(&error))?;
        return Ok(Some(Box::new(move |name| regex.is_match(name).unwrap_or(false))));
    }
    if !name.contains(['*', '?', '[']) {
        return Ok(None);
    }
    // Python's fnmatch has no braces, and negates a class with `!` only.
    let escaped = name.replace('{', "\\{").replace('}', "\\}").replace("[^", "[\0^");
    let glob = GlobBuilder::new(&escaped).allow_unclosed_class(true).build().map_err(|error| invalid(&error))?;
    let glob = glob.compile_matcher();
    Ok(Some(Box::new(move |name| glob.is_match(name))))
}

enum Subscript {
    /// From the end if negative.
    One(isize),
    /// Both ends are included.
    Span(usize, usize),
}

impl Subscript {
    fn split(term: &str) -> Option<(&str, Self)> {
        let (name, inside) = term.strip_suffix(']')?.rsplit_once('[')?;
        let subscript = inside.parse().ok().map(Self::One).or_else(|| {
            Some(match inside.split_once([':', '-'])? {
                (first, "") => Self::Span(first.parse().ok()?, usize::MAX),
                // Ansible reads an end of 0 as no span at all.
                (first, "0") => Self::One(first.parse().ok()?),
                (first, last) => Self::Span(first.parse().ok()?, last.parse().ok()?),
            })
        })?;
        (!name.is_empty() && !name.starts_with('~')).then_some((name, subscript))
    }

    /// `None` if a single index is out of range.
    fn apply(&self, hosts: &[HostId]) -> Option<Vec<HostId>> {
        match *self {
            _ if hosts.is_empty() => Some(Vec::new()),
            Self::One(index) => {
                let index = usize::try_from(index).ok().or(hosts.len().checked_add_signed(index))?;
                Some(vec![*hosts.get(index)?])
            }
            Self::Span(first, last) => Some(hosts.iter().copied().take(last.saturating_add(1)).skip(first).collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::Map;

    /// Group `gN` holds the hosts `hM` whose mask has bit N.
    fn graph(masks: &[u8]) -> Graph {
        let mut graph = Graph::new(false, Default::default(), "python3".into());
        let groups: Vec<_> = (0..4).map(|number| graph.add_group(&format!("g{number}")).unwrap()).collect();
        for (number, mask) in masks.iter().enumerate() {
            let host = graph.add_host(&format!("h{number}"), &Map::new());
            for (bit, group) in groups.iter().enumerate() {
                graph.settle_group(*group).unwrap();
                if mask >> bit & 1 == 1 {
                    graph.join(*group, host);
                }
            }
            graph.settle_host(host);
        }
        graph
    }

    fn names(graph: &Graph, pattern: &str) -> Vec<String> {
        select(graph, &split(pattern)).unwrap().0.iter().map(|id| graph.host_name(*id).to_string()).collect()
    }

    #[test]
    fn every_form_selects_in_order() {
        let graph = graph(&[0b01, 0b11, 0b10, 0b00, 0b01]);
        let table = [
            ("all", "h3 h0 h1 h4 h2"),
            ("g1:g0", "h1 h2 h0 h4"),
            ("!h1, g0", "h0 h4"),
            ("&g1", "h1 h2"),
            ("g0[-1]:g1[0]", "h4 h1"),
            ("g0[1:]", "h1 h4"),
            ("g0[0:1]", "h0 h1"),
            ("g0[3:],g3[0],g0[:1]", ""),
            ("h?:!h[!03]*", "h0 h3"),
            ("~h[12]", "h1 h2"),
            ("~1", ""),
            ("127.0.0.1:localhost", "127.0.0.1"),
            ("", ""),
        ];
        for (pattern, expected) in table {
            assert_eq!(names(&graph, pattern).join(" "), expected, "{pattern}");
        }
        assert_eq!(names(&graph, &join(&["g0:!h1".into(), "h3".into()])), ["h0", "h4", "h3"]);
        assert_eq!(select(&graph, &["g3", "nobody", "!x*"]).unwrap().1, ["nobody", "x*"]);
        assert!(select(&graph, &["g0[3]"]).is_err() && select(&graph, &["~("]).is_err());
    }

    proptest! {
        #[test]
        fn terms_are_set_operations_in_any_order(
            masks in prop::collection::vec(0..16_u8, 0..12),
            terms in prop::collection::vec((prop::sample::select(&["", "&", "!"][..]), 0..4_u8), 1..6),
            separator in "[,:]",
        ) {
            let pattern: Vec<_> = terms.iter().map(|(operator, group)| format!("{operator}g{group}")).collect();
            let is_selected = |mask: u8| {
                let is_in = |wanted| terms.iter().filter(move |term| term.0 == wanted).map(move |term| mask >> term.1 & 1 == 1);
                (is_in("").any(|yes| yes) || is_in("").count() == 0) && is_in("&").all(|yes| yes) && !is_in("!").any(|yes| yes)
            };
            let mut expected: Vec<_> = (0..masks.len()).filter(|n| is_selected(masks[*n])).map(|n| format!("h{n}")).collect();
            let mut selected = names(&graph(&masks), &pattern.join(&separator));
            expected.sort();
            selected.sort();
            assert_eq!(selected, expected);
        }

        #[test]
        fn any_text_selects_each_host_at_most_once(pattern in r"[gh01é*?~!&:,\[\]{}\\ -]{0,10}") {
            if let Ok((hosts, _)) = select(&graph(&[3, 1, 0]), &split(&pattern)) {
                assert_eq!(hosts.iter().collect::<HashSet<_>>().len(), hosts.len());
            }
        }
    }
}
