//! INI inventories. Messages never repeat a line's words, which may be a vaulted file's secrets.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Reader, literal};
use crate::inventory::address;
use crate::inventory::graph::{GroupId, UNGROUPED};
use crate::source::{Diagnostic, Origin, Source};
use crate::value::Map;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Vars,
    Children,
}

/// A group that was mentioned before its own section. It joins its parents when that comes.
struct Undeclared {
    mention: Origin,
    parents: Vec<GroupId>,
}

struct Ini<'a, 'b> {
    reader: &'a mut Reader<'b>,
    section: Section,
    group: GroupId,
    undeclared: IndexMap<String, Undeclared>,
}

pub fn read(reader: &mut Reader, source: &Arc<Source>) -> Result<(), Diagnostic> {
    let mut ini = Ini { reader, section: Section::Hosts, group: UNGROUPED, undeclared: IndexMap::new() };
    for (number, line) in (1..).zip(source.text.lines()) {
        let indentation = line.chars().take_while(|character| character.is_whitespace()).count();
        let origin = Origin { source: source.clone(), line: number, column: indentation as u32 + 1 };
        ini.reader.graph.reading = Some(origin.clone());
        ini.line(line.trim(), &origin).map_err(|error| error.at(&origin))?;
    }
    let Some((name, group)) = ini.undeclared.iter().min_by_key(|(_, group)| group.mention.line) else { return Ok(()) };
    let graph = &ini.reader.graph;
    let error = group.mention.error("this group has no section that declares it");
    let error = error.help("add a section with its name, which may be empty");
    let names = graph.group_ids().map(|id| &**graph.group_name(id));
    Err(if source.secret { error } else { error.suggest(name, names) })
}

impl Ini<'_, '_> {
    fn line(&mut self, line: &str, origin: &Origin) -> Result<(), Diagnostic> {
        match self.section {
            _ if line.is_empty() || line.starts_with(['#', ';']) => Ok(()),
            _ if let Some((name, kind)) = header(line) => self.enter(name, kind, origin),
            _ if line.starts_with('[') && line.ends_with(']') => {
                Err(Diagnostic::new("this is not a valid section header").help("a group's name cannot hold spaces"))
            }
            Section::Hosts => self.host(line, origin),
            Section::Vars => {
                let (name, value) = line.split_once('=').ok_or_else(|| Diagnostic::new("expected name=value"))?;
                let (text, value) = (value.trim(), literal::parse(value.trim(), origin));
                if text.contains(" # ") && value.as_str() == Some(text) {
                    let warning = "what looks like a comment is part of this value; put the value in quotes";
                    self.reader.graph.warnings.push(format!("{origin}: {warning}"));
                }
                self.reader.graph.set_group_variables(self.group, crate::map! { name.trim() => value });
                Ok(())
            }
            Section::Children => self.child(line, origin),
        }
    }

    fn enter(&mut self, name: &str, kind: Option<&str>, origin: &Origin) -> Result<(), Diagnostic> {
        self.section = match kind {
            None | Some("hosts") => Section::Hosts,
            Some("vars") => Section::Vars,
            Some("children") => Section::Children,
            Some(other) => {
                let error = Diagnostic::new("a section is [group], [group:vars] or [group:children]");
                return Err(error.suggest(other, ["vars", "children"]));
            }
        };
        let graph = &mut self.reader.graph;
        let name = graph.stored_name(name);
        let is_new = graph.find_group(&name).is_none();
        self.group = graph.add_group(&name)?;
        if self.section == Section::Vars {
            if is_new {
                self.undeclared.entry(name).or_insert(Undeclared { mention: origin.clone(), parents: Vec::new() });
            }
        } else if let Some(group) = self.undeclared.swap_remove(&name) {
            for parent in group.parents {
                graph.nest(parent, self.group)?;
            }
        }
        Ok(())
    }

    fn child(&mut self, line: &str, origin: &Origin) -> Result<(), Diagnostic> {
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if !is_group_name(name) || !is_comment(rest) {
            return Err(Diagnostic::new("expected the name of a group, and nothing else"));
        }
        let name = self.reader.graph.stored_name(name);
        match self.reader.graph.find_group(&name) {
            Some(child) => drop(self.reader.graph.nest(self.group, child)?),
            None => {
                let first = Undeclared { mention: origin.clone(), parents: Vec::new() };
                self.undeclared.entry(name).or_insert(first).parents.push(self.group);
            }
        }
        Ok(())
    }

    fn host(&mut self, line: &str, origin: &Origin) -> Result<(), Diagnostic> {
        let words = split_words(line).ok_or_else(|| Diagnostic::new("a quote on this line is not closed"))?;
        let Some(((_, pattern), assignments)) = words.split_first() else { return Ok(()) };
        if pattern == "---" || (pattern.ends_with(':') && address::parse(pattern).is_none()) {
            let error = Diagnostic::new("this is not a host name");
            return Err(error.help("a YAML inventory needs a name that ends in .yml or .yaml"));
        }
        let mut variables = Map::new();
        for (column, word) in assignments {
            let origin = Origin { column: origin.column + column, ..origin.clone() };
            let (name, value) = word.split_once('=').ok_or_else(|| {
                origin.error("expected name=value after the host's name").help("put a value with spaces in quotes")
            })?;
            variables.insert(name, literal::parse(value, &origin));
        }
        self.reader.add_hosts(pattern, self.group, &variables, origin)
    }
}

/// The name and kind in `[name:kind]`.
fn header(line: &str) -> Option<(&str, Option<&str>)> {
    let (inside, rest) = line.strip_prefix('[')?.split_once(']')?;
    let (name, kind) = inside.split_once(':').map_or((inside, None), |(name, kind)| (name, Some(kind)));
    let is_word = |kind: &str| !kind.is_empty() && kind.chars().all(char::is_alphanumeric);
    (is_group_name(name) && kind.is_none_or(is_word) && is_comment(rest)).then_some((name, kind))
}

fn is_group_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|character: char| character.is_whitespace() || ":]".contains(character))
}

fn is_comment(rest: &str) -> bool {
    rest.trim_start().chars().next().is_none_or(|first| first == '#')
}

/// Words and their offsets, by the rules of Python's `shlex`. Unlike a shell, it takes any unquoted `#`
/// for a comment, and keeps the backslash in `"\$"`.
fn split_words(line: &str) -> Option<Vec<(u32, String)>> {
    let mut words = Vec::new();
    let mut current: Option<(u32, String)> = None;
    let mut quote = None;
    let mut characters = (0..).zip(line.chars());
    while let Some((offset, character)) = characters.next() {
        if quote.is_none() && character == '#' {
            break;
        }
        if quote.is_none() && matches!(character, ' ' | '\t') {
            words.extend(current.take());
            continue;
        }
        let (_, word) = current.get_or_insert((offset, String::new()));
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => {
                let (_, escaped) = characters.next()?;
                word.extend(
                    quote.filter(|_| !matches!(escaped, '"' | '\\')).map(|_| '\\').into_iter().chain([escaped]),
                );
            }
            _ => word.push(character),
        }
    }
    words.extend(current);
    quote.is_none().then_some(words)
}
