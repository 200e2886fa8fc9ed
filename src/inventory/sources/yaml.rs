//! YAML and JSON inventories.

use super::Reader;
use crate::inventory::graph::GroupId;
use crate::source::Diagnostic;
use crate::value::Value;
use crate::yaml::{Kind, Node};

const SECTIONS: [&str; 3] = ["hosts", "children", "vars"];

pub fn read(reader: &mut Reader, root: &Node) -> Result<(), Diagnostic> {
    root.as_mapping().unwrap_or_default().iter().try_for_each(|(name, body)| group(reader, name, body).map(drop))
}

/// `None` if it is no group. The recursion is as deep as the document, which is bounded.
fn group(reader: &mut Reader, name: &Node, body: &Node) -> Result<Option<GroupId>, Diagnostic> {
    let Some(sections) = body.as_mapping().or(body.is_null().then_some(&[])) else {
        reader.graph.warnings.push(format!("{}: this is not a group, and was skipped", name.origin));
        return Ok(None);
    };
    let id = reader.graph.add_group(text_of(name)?).map_err(|error| error.at(&name.origin))?;
    for (key, section) in sections {
        match key.as_text().unwrap_or("") {
            "vars" => {
                reader.graph.reading = Some(section.origin.clone());
                let variables = section.to_variables()?;
                reader.graph.set_group_variables(id, variables);
            }
            "hosts" => {
                for (pattern, variables) in entries(section)? {
                    reader.graph.reading = Some(variables.origin.clone());
                    reader.add_hosts(text_of(&pattern)?, id, &variables.to_variables()?, &pattern.origin)?;
                }
            }
            "children" => {
                for (name, body) in entries(section)? {
                    let child = group(reader, &name, &body)?
                        .ok_or_else(|| body.origin.error("a group is a mapping with 'hosts', 'children' or 'vars'"))?;
                    reader.graph.nest(id, child).map_err(|error| error.at(&name.origin))?;
                }
            }
            other => {
                let warning = key.origin.error("a group has only 'hosts', 'children' and 'vars'; this key was skipped");
                reader.graph.warnings.push(warning.suggest(other, SECTIONS).to_string());
            }
        }
    }
    Ok(Some(id))
}

/// A lone name stands for a mapping of that one name.
fn entries(section: &Node) -> Result<Vec<(Node, Node)>, Diagnostic> {
    match &section.kind {
        Kind::Mapping(entries) => Ok(entries.to_vec()),
        Kind::Scalar(Value::Null) => Ok(Vec::new()),
        _ if section.as_text().is_some() => {
            Ok(vec![(section.clone(), Node { kind: Kind::Scalar(Value::Null), origin: section.origin.clone() })])
        }
        _ => Err(section.origin.error("expected a mapping of names").help("write 'name:' on each line, with no '-'")),
    }
}

fn text_of(name: &Node) -> Result<&str, Diagnostic> {
    name.as_text().ok_or_else(|| name.origin.error("YAML does not read this name as text").help("put it in quotes"))
}
