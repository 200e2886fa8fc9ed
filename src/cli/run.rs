//! `quorate run`, or `ansible-playbook`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::flags::{InputFlags, TagFlags, TaskFlags};
use super::output::{OutputFlags, Subject};
use super::session::Session;
use super::{Failure, print, process};
use crate::executor::{Listing, Run, Status};
use crate::report::Layout;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Playbook files, a collection's playbook, or a built-in one such as k3s.site
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    #[command(flatten)]
    tags: TagFlags,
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
    #[arg(long, conflicts_with = "output")]
    list_tasks: bool,
    /// List the tags, and run nothing
    #[arg(long, conflicts_with = "output")]
    list_tags: bool,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    tasks: TaskFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(arguments: Arguments) -> Result<u8, Failure> {
    let listing = Listing { hosts: arguments.tasks.list_hosts, tasks: arguments.list_tasks, tags: arguments.list_tags };
    let only_lists = arguments.syntax_check || listing.hosts || listing.tasks || listing.tags;
    let is_json = arguments.output.is_json();
    let session = Session::with_flags(arguments.inputs, arguments.tasks, !only_lists);
    let names = arguments.playbooks.iter().map(|name| name.display().to_string()).collect();
    let subject = Subject { names, layout: Layout::Playbook, tree: None };
    arguments.output.report(session, subject, |Session { mut settings, keyring, .. }, reports| {
        arguments.tags.add_to(&mut settings);
        settings.start_at_task = arguments.start_at_task;
        settings.step = arguments.step;
        settings.force_handlers |= arguments.force_handlers;

        let run = Run::load(Arc::new(settings), keyring, &arguments.playbooks)?;
        if !only_lists {
            let reporter = run.with_callbacks(reports);
            return Ok(process::block_on(run.execute(reporter))?);
        }
        let text = run.list(listing, reports)?;
        print(if is_json { "" } else { &text })?;
        Ok(Status::Success)
    })
}
