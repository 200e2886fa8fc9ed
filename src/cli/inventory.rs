//! `quorate inventory`, or `ansible-inventory`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use clap::Args;

use super::flags::InputFlags;
use super::session::Session;
use super::{Failure, print};
use crate::executor::Status;
use crate::inventory::Export;
use crate::source::Diagnostic;
use crate::value::{JsonStyle, Value};
use crate::yaml::YamlStyle;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Show all groups and hosts with their variables, as JSON
    #[arg(long, group = "action")]
    list: bool,
    /// Show one host's variables
    #[arg(long, group = "action")]
    host: Option<String>,
    /// Draw the tree of groups and hosts
    #[arg(long, group = "action")]
    graph: bool,
    /// The group that --graph starts from
    #[arg(default_value = "all")]
    group: String,
    /// Add the variables to --graph
    #[arg(long)]
    vars: bool,
    /// Write YAML in place of JSON
    #[arg(short, long)]
    yaml: bool,
    /// Write TOML in place of JSON
    #[arg(long, conflicts_with = "yaml")]
    toml: bool,
    /// Keep variables on their groups, to make a file that is easy to edit
    #[arg(long)]
    export: bool,
    /// Write to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also read the group_vars and host_vars in this folder [default: the current one]
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    inputs: InputFlags,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    if !arguments.list && !arguments.graph && arguments.host.is_none() {
        return Err(Failure::options(Diagnostic::new("nothing to show").help("give --list, --host or --graph")));
    }
    let mut session = Session::open()?;
    session.read_inputs(arguments.inputs)?;
    if !arguments.list && session.settings.limit.take().is_some() {
        crate::warn_user!("--limit has an effect on --list only");
    }
    let folder =
        arguments.playbook_dir.or(session.defaults.playbook_dir.take()).map(fs_err::canonicalize).transpose()?;
    session.settings.plugins.playbook_folders.extend(folder.clone());
    let store = session.store()?;
    let mut inventory = store.inventory.write();
    let by_group = arguments.export || session.defaults.export;
    if folder.is_some() || !by_group {
        inventory.add_playbook_folder(&folder.map_or_else(std::env::current_dir, Ok)?)?;
    }
    let hosts = session.select(&inventory, "all")?;
    let export = Export::new(&inventory, &hosts, by_group).map_err(Failure::unparsable)?;
    // Taking a large inventory and its listing apart costs a fifth of the time, and the process is about to end.
    std::mem::forget(store.clone());
    let write = |value: Value| match (&*ManuallyDrop::new(value), arguments.yaml) {
        (value, _) if arguments.toml => as_toml(value),
        (value, true) => YamlStyle { indent: 2, tag_unsafe: true, ..YamlStyle::nice() }.write(value),
        (value, false) => Ok(JsonStyle { ensure_ascii: false, ..JsonStyle::nice() }.write(value) + "\n"),
    };
    let text = match &arguments.host {
        Some(pattern) => match inventory.select(pattern)?.hosts.as_slice() {
            [host] => write(export.host(host).map_err(Failure::unparsable)?.into())?,
            hosts => {
                let error = format!("--host needs exactly one host, and '{pattern}' matches {}", hosts.len());
                return Err(Failure::options(Diagnostic::new(error)));
            }
        },
        None if arguments.graph => export.tree(&arguments.group, arguments.vars).map_err(Failure::options)? + "\n",
        None if arguments.toml => write(export.tables().map_err(Failure::unparsable)?)?,
        None => write(if arguments.yaml { export.nested() } else { export.flat() }.map_err(Failure::unparsable)?)?,
    };
    match arguments.output {
        Some(path) => fs_err::write(path, text)?,
        None => print(text)?,
    }
    Ok(Status::Success)
}

fn as_toml(value: &Value) -> Result<String, Diagnostic> {
    fn convert(value: &Value) -> Result<toml::Value, Diagnostic> {
        let unfit = |what| Diagnostic::new(format!("TOML cannot hold {what}")).help("use --yaml");
        Ok(match value {
            Value::Null => return Err(unfit("a variable that is null")),
            Value::Vaulted(_) => return Err(unfit("a vaulted value")),
            Value::BigInt(_) => return Err(unfit("an integer beyond 64 bits")),
            // Read again, it would be a template.
            Value::Str(text) if crate::value::has_jinja(text) => return Err(unfit("text that is marked !unsafe")),
            Value::Bool(flag) => (*flag).into(),
            Value::Int(number) => (*number).into(),
            Value::Float(number) => (*number).into(),
            Value::Date(date) if let Ok(date) = date.iso("T").parse() => toml::Value::Datetime(date),
            Value::Typed(_, plain) => convert(plain)?,
            Value::List(items) => toml::Value::Array(items.iter().map(convert).collect::<Result<_, _>>()?),
            Value::Map(map) => {
                let entries = map.iter().map(|(key, value)| Ok::<_, Diagnostic>((key.to_string(), convert(value)?)));
                toml::Value::Table(entries.collect::<Result<_, _>>()?)
            }
            text => text.to_string().into(),
        })
    }
    toml::to_string(&convert(value)?).map_err(|error| Diagnostic::new(format!("cannot write TOML: {error}")))
}
