//! Parser events to nodes: anchors, merge keys and tags.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, ScanError, Tag};
use indexmap::IndexMap;
use indexmap::map::Entry;

use super::{Kind, Node, breaks, mistakes, repeats, scalar, spacing};
use crate::source::{Diagnostic, Origin, Source};
use crate::value::{Authored, PythonType, Value};

/// Everything that walks a value recurses, so depth is bounded here, aliases included.
pub const MAX_DEPTH: usize = 200;
/// How many nodes aliases may add. Nine lines of nested aliases can stand for a billion.
const MAX_ALIASED_NODES: usize = 5_000_000;

#[derive(Clone, Copy)]
pub struct Dialect {
    /// Whether Jinja in the text becomes templates.
    pub authored: bool,
    /// Whether the text is known to be JSON, where `1e3` is a number.
    pub json: bool,
}

#[derive(Clone)]
struct Composed {
    node: Node,
    size: usize,
    depth: usize,
    /// A bare `<<` or `=`, which YAML 1.1 allows only as a key.
    sign: Option<&'static str>,
}

/// A sequence or mapping whose end has not been reached.
struct Open {
    origin: Origin,
    anchor: usize,
    /// The tag's name, if it is one of YAML's own.
    tag: Option<String>,
    authored: bool,
    children: Vec<Composed>,
}

struct Composer<'a> {
    source: &'a Arc<Source>,
    dialect: Dialect,
    open: Vec<Open>,
    anchors: HashMap<usize, Composed>,
    /// The line of each in this document.
    anchor_names: HashMap<String, u32>,
    aliased_nodes: usize,
    /// Whether bare text started with `?`, which between brackets marks a key for Ansible.
    met_question_mark: bool,
}

pub fn documents(source: &Arc<Source>, dialect: Dialect) -> Result<Vec<Node>, Diagnostic> {
    let composer = || Composer {
        source,
        dialect,
        open: Vec::new(),
        anchors: HashMap::new(),
        anchor_names: HashMap::new(),
        aliased_nodes: 0,
        met_question_mark: false,
    };
    let text = if dialect.json { Cow::from(&source.text) } else { breaks::ordinary(&source.text) };
    let mut first = composer();
    let mut read = first.read(&text)?;
    if (first.met_question_mark || read.as_ref().is_err_and(|error| spacing::may_cure(error.kind())))
        && let Some(mended) = spacing::mended(&text).filter(|mended| *mended != text)
    {
        read = composer().read(&mended)?;
    }
    read.map_err(|error| mistakes::explain(&error, &composer().origin(error.marker())))
}

impl Composer<'_> {
    /// The inner error is the parser's.
    fn read(&mut self, text: &str) -> Result<Result<Vec<Node>, ScanError>, Diagnostic> {
        let mut options = Options::default();
        options.block_scalar_eof_without_line_feed = true;
        options.emit_anchor_events = true;
        options.set_emit_comments(false);
        let mut documents = Vec::new();
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = match event {
                Ok(parsed) => parsed,
                Err(error) => return Ok(Err(error)),
            };
            if let Some(composed) = self.take(event, self.origin(&span.tag_start.unwrap_or(span.start)))? {
                match self.open.last_mut() {
                    Some(parent) => parent.children.push(composed),
                    None => documents.push(composed.node),
                }
            }
        }
        Ok(Ok(documents))
    }

    fn origin(&self, marker: &Marker) -> Origin {
        Origin { source: self.source.clone(), line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }

    /// Returns the node that this event completes, if any.
    fn take(&mut self, event: Event, origin: Origin) -> Result<Option<Composed>, Diagnostic> {
        let is_unsafe = event.tag().is_some_and(|tag| tag.parts() == ("!", "unsafe"));
        if let Some(tag) = event.tag().filter(|_| is_unsafe && !self.dialect.authored) {
            return Err(mistakes::unknown_tag(tag, &origin));
        }
        let authored = !is_unsafe && self.open.last().map_or(self.dialect.authored, |parent| parent.authored);
        let (anchor, composed) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let sign = ["<<", "="].into_iter().find(|sign| is_plain && value == *sign && tag.is_none());
                self.met_question_mark |= is_plain && value.starts_with('?');
                let value = self.scalar(&value, is_plain, tag.as_deref(), authored, &origin)?;
                (anchor_id, Composed { node: Node { kind: Kind::Scalar(value), origin }, size: 1, depth: 0, sign })
            }
            Event::SequenceStart { anchor_id, tag, .. } | Event::MappingStart { anchor_id, tag, .. } => {
                let tag = tag.filter(|_| !is_unsafe).map(|tag| match standard_name(&tag).as_deref() {
                    Some(name @ ("map" | "seq" | "set" | "omap" | "pairs")) => Ok(name.to_owned()),
                    _ => Err(mistakes::unknown_tag(&tag, &origin)),
                });
                let tag = tag.transpose()?;
                self.open.push(Open { origin, anchor: anchor_id, tag, authored, children: Vec::new() });
                return Ok(None);
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } if let Some(open) = self.open.pop() => {
                (open.anchor, self.close(open, matches!(event, Event::MappingEnd { .. }))?)
            }
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, &origin).map(Some),
            Event::Anchor { name, .. } => return self.name_anchor(&name, &origin).map(|()| None),
            Event::DocumentEnd { .. } => {
                self.anchor_names.clear();
                return Ok(None);
            }
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, composed.clone());
        }
        Ok(Some(composed))
    }

    fn name_anchor(&mut self, name: &str, origin: &Origin) -> Result<(), Diagnostic> {
        let Some(first) = self.anchor_names.insert(name.to_owned(), origin.line) else { return Ok(()) };
        Err(origin.error(format!("this anchor is given twice, first in line {first}")).help("rename one of them"))
    }

    fn alias(&mut self, anchor: usize, origin: &Origin) -> Result<Composed, Diagnostic> {
        let composed = self.anchors.get(&anchor).ok_or_else(|| origin.error("this alias is inside its own anchor"))?;
        self.aliased_nodes += composed.size;
        if self.aliased_nodes > MAX_ALIASED_NODES {
            return Err(origin.error(format!("aliases expand to more than {MAX_ALIASED_NODES} values")));
        }
        Ok(composed.clone())
    }

    fn scalar(
        &self,
        text: &str,
        is_plain: bool,
        tag: Option<&Tag>,
        authored: bool,
        origin: &Origin,
    ) -> Result<Value, Diagnostic> {
        let string = || if authored { Value::authored(text, origin) } else { Value::from(text) };
        let resolved = |text: &str| {
            let explain = |reason: &str| origin.error(reason).help("put it in quotes if it is text");
            scalar::resolve(text).map(|value| value.unwrap_or_else(string)).map_err(explain)
        };
        let Some(tag) = tag else {
            return match (is_plain, self.dialect.json) {
                (false, _) => Ok(string()),
                (true, true) if let (true, Ok(number)) = (text.contains(['e', 'E', 'N', 'I']), text.parse()) => {
                    Ok(Value::Float(number))
                }
                (true, _) => resolved(text),
            };
        };
        let value = match (standard_name(tag).as_deref(), tag.original().as_str()) {
            (_, "!unsafe" | "!") => Some(resolved(text)?),
            (_, "!vault" | "!vault-encrypted") => Some(vaulted(text, origin)),
            (Some("str" | "python/unicode"), _) => Some(string()),
            (Some("null"), _) => Some(Value::Null),
            (Some("bool"), _) => Some(resolved(&text.to_lowercase())?).filter(|value| matches!(value, Value::Bool(_))),
            (Some("int"), _) => Some(resolved(text)?).filter(|value| value.type_name() == "int"),
            (Some("float"), _) => resolved(text)?.to_float().map(Value::Float),
            (Some("timestamp"), _) => Some(resolved(text)?).filter(|value| matches!(value, Value::Date(_))),
            (Some("binary"), _) => {
                let bytes = base64::prelude::BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
                bytes.ok().map(|bytes| Value::bytes(&bytes))
            }
            _ => return Err(mistakes::unknown_tag(tag, origin)),
        };
        value.ok_or_else(|| origin.error(format!("this is not a valid {}", tag.original())))
    }

    fn close(&self, open: Open, is_mapping: bool) -> Result<Composed, Diagnostic> {
        let Open { origin, tag, children, .. } = open;
        let size = 1 + children.iter().map(|child| child.size).sum::<usize>();
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            return Err(origin.error(format!("this is nested more than {MAX_DEPTH} levels deep")));
        }
        let step = 1 + usize::from(is_mapping);
        for value in children.iter().skip(step - 1).step_by(step) {
            if let Some(sign) = value.sign {
                return Err(value
                    .node
                    .origin
                    .error(format!("a bare {sign} is not a value in YAML"))
                    .help("put it in quotes"));
            }
        }
        let kind = match (is_mapping, tag.as_deref()) {
            (true, Some("set")) => set(children.iter().step_by(2).map(|key| &key.node))?,
            (true, _) => self.mapping(children)?,
            (false, Some("omap" | "pairs")) => {
                Kind::Sequence(children.iter().map(|child| pair(&child.node)).collect::<Result<_, _>>()?)
            }
            (false, _) => Kind::Sequence(children.into_iter().map(|child| child.node).collect()),
        };
        Ok(Composed { node: Node { kind, origin }, size, depth, sign: None })
    }

    /// Merged entries come first, and lose to the mapping's own.
    fn mapping(&self, children: Vec<Composed>) -> Result<Kind, Diagnostic> {
        let mut merged = IndexMap::new();
        let mut own = IndexMap::with_capacity(children.len() / 2);
        let mut children = children.into_iter();
        while let (Some(key), Some(Composed { node: value, .. })) = (children.next(), children.next()) {
            if key.sign == Some("<<") {
                for base in value.as_sequence().unwrap_or(std::slice::from_ref(&value)).iter().rev() {
                    let misfit = || base.origin.error("'<<' takes a mapping or a list of mappings");
                    let entries = base.as_mapping().ok_or_else(misfit)?;
                    merged.extend(entries.iter().map(|entry| (as_python_key(&entry.0.to_value()), entry.clone())));
                }
                continue;
            }
            let Kind::Scalar(name) = &key.node.kind else { return Err(mistakes::collection_as_key(&key.node.origin)) };
            let origin = key.node.origin.clone();
            match own.entry(as_python_key(name)) {
                Entry::Vacant(place) => drop(place.insert((key.node, value))),
                Entry::Occupied(mut earlier) => {
                    let first = &mut earlier.get_mut().0;
                    *first = Node { kind: first.kind.clone(), origin: key.node.origin };
                    earlier.get_mut().1 = value;
                    if self.dialect.authored && !self.dialect.json {
                        repeats::report(&origin)?;
                    }
                }
            }
        }
        let entries = if merged.is_empty() { own } else { overlaid(merged, own) };
        let entries: Arc<[(Node, Node)]> = entries.into_values().collect();
        Ok(self.json_marker(&entries).map_or(Kind::Mapping(entries), Kind::Scalar))
    }

    /// JSON has no tags, so Ansible writes `!vault` and `!unsafe` as mappings of one key.
    fn json_marker(&self, entries: &[(Node, Node)]) -> Option<Value> {
        let ([(key, value)], true) = (entries, self.dialect.json) else { return None };
        match key.as_text()? {
            "__ansible_vault" => Some(vaulted(value.as_text()?, &value.origin)),
            "__ansible_unsafe" => Some(value.as_text()?.into()),
            _ => None,
        }
    }
}

type Entries = IndexMap<Value, (Node, Node)>;

/// A key keeps its first spelling, and is found where its value was written.
fn overlaid(mut merged: Entries, own: Entries) -> Entries {
    for (name, (key, value)) in own {
        let kind = merged.get(&name).map_or(key.kind, |(first, _)| first.kind.clone());
        merged.insert(name, (Node { kind, origin: key.origin }, value));
    }
    merged
}

/// As keys, the members are never rendered.
fn set<'a>(keys: impl Iterator<Item = &'a Node>) -> Result<Kind, Diagnostic> {
    let member = |key: &Node| match &key.kind {
        Kind::Scalar(Value::Template(authored)) => Ok(authored.text.as_str().into()),
        Kind::Scalar(value) => Ok(value.clone()),
        _ => Err(mistakes::collection_as_key(&key.origin)),
    };
    Ok(Kind::Scalar(Value::Typed(PythonType::Set, Arc::new(keys.map(member).collect::<Result<_, _>>()?))))
}

/// To Python, `1`, `1.0` and `true` are one key.
fn as_python_key(key: &Value) -> Value {
    match key {
        Value::Bool(flag) => i64::from(*flag).into(),
        Value::Float(number) if *number == (*number as i64) as f64 => (*number as i64).into(),
        other => other.clone(),
    }
}

fn standard_name(tag: &Tag) -> Option<String> {
    tag.suffix_in_namespace("tag:yaml.org,2002:").map(String::from)
}

fn vaulted(text: &str, origin: &Origin) -> Value {
    Value::Vaulted(Arc::new(Authored { text: text.to_owned(), origin: origin.clone() }))
}

fn pair(item: &Node) -> Result<Node, Diagnostic> {
    let Some([(key, value)]) = item.as_mapping() else { return Err(item.origin.error("expected one key and value")) };
    let tuple = Value::Typed(PythonType::Tuple, Arc::new([key, value].into_iter().map(Node::to_value).collect()));
    Ok(Node { kind: Kind::Scalar(tuple), origin: item.origin.clone() })
}
