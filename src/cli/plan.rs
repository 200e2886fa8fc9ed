//! `quorate plan`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::flags::{InputFlags, TagFlags};
use super::output::Warnings;
use super::session::Session;
use super::{Failure, print};
use crate::executor::{Run, Status};
use crate::report::{Diagram, outline};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Playbook files, a collection's playbook, or a built-in one such as k3s.site
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    /// How to show it
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    tags: TagFlags,
    #[command(flatten)]
    inputs: InputFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// For Graphviz
    Dot,
    /// For Markdown on GitHub and GitLab
    Mermaid,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let mut session = Session::open()?;
    session.read_inputs(arguments.inputs)?;
    arguments.tags.add_to(&mut session.settings);
    let run = Run::load(Arc::new(session.settings), session.keyring, &arguments.playbooks)?;
    let mut plays = run.outline(Arc::new(Warnings))?;
    plays.iter_mut().for_each(outline::mask);
    print(match arguments.format {
        Format::Text => outline::text(&plays),
        Format::Json => outline::json(&plays),
        Format::Dot => Diagram::of(&plays).dot(),
        Format::Mermaid => Diagram::of(&plays).mermaid(),
    })?;
    Ok(Status::Success)
}
