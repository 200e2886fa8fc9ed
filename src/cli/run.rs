//! `quorate run`, or `ansible-playbook`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::flags::{InputFlags, TaskFlags};
use super::session::Session;
use super::{Failure, print, process};
use crate::executor::{Listing, Run, Status};
use crate::report::Terminal;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Playbook files, a collection's playbook, or a built-in one such as k3s.site
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    /// Only the tasks with one of these tags, separated by commas; may be repeated
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Not the tasks with one of these tags
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    skip_tags: Vec<String>,
    /// Start at the task with this name
    #[arg(long, value_name = "NAME")]
    start_at_task: Option<String>,
    /// Ask before each task
    #[arg(long)]
    step: bool,
    /// Run notified handlers even on hosts that have failed
    #[arg(long)]
    force_handlers: bool,
    /// Load the playbooks, and run nothing
    #[arg(long)]
    syntax_check: bool,
    /// List the tasks that would run, and run nothing
    #[arg(long)]
    list_tasks: bool,
    /// List the tags, and run nothing
    #[arg(long)]
    list_tags: bool,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    tasks: TaskFlags,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let listing = Listing { hosts: arguments.tasks.list_hosts, tasks: arguments.list_tasks, tags: arguments.list_tags };
    let only_lists = arguments.syntax_check || listing.hosts || listing.tasks || listing.tags;
    let mut session = Session::open()?;
    session.apply(arguments.tasks, !only_lists)?;
    session.read_inputs(arguments.inputs)?;

    let Session { mut settings, keyring, .. } = session;
    settings.tags.extend(arguments.tags.iter().map(|tag| tag.trim().to_owned()));
    settings.skip_tags.extend(arguments.skip_tags.iter().map(|tag| tag.trim().to_owned()));
    settings.start_at_task = arguments.start_at_task;
    settings.step = arguments.step;
    settings.force_handlers |= arguments.force_handlers;

    let reporter = Arc::new(Terminal::new(&settings));
    let run = Run::load(Arc::new(settings), keyring, &arguments.playbooks)?;
    if only_lists {
        print(run.list(listing, reporter)?)?;
        return Ok(Status::Success);
    }
    Ok(process::block_on(run.execute(reporter))?)
}
