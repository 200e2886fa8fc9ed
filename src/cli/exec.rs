//! `quorate exec`, or `ansible`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::flags::{InputFlags, TaskFlags};
use super::output::{OutputFlags, Subject};
use super::session::Session;
use super::{Failure, print, process};
use crate::executor::{AdHoc, Run, Status};
use crate::playbook::catalog;
use crate::report::Layout;
use crate::settings::seconds;
use crate::source::Diagnostic;

const FOR_PLAYBOOKS: &str = "to run a playbook, use 'quorate run'";

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The hosts to run on
    pattern: String,
    /// The module to run [default: command]
    #[arg(short, long, value_name = "MODULE")]
    module_name: Option<String>,
    /// Its arguments: name=value pairs, a command line or a JSON object
    #[arg(short = 'a', long = "args", value_name = "ARGUMENTS", allow_hyphen_values = true)]
    module_arguments: Option<String>,
    /// Run in the background, for at most this long
    #[arg(short = 'B', long, value_name = "SECONDS")]
    background: Option<u64>,
    /// How often to ask about a run in the background; 0 does not wait [default: 15]
    #[arg(short = 'P', long, value_name = "SECONDS")]
    poll: Option<u64>,
    /// Fail if the module takes longer than this
    #[arg(long, value_name = "SECONDS")]
    task_timeout: Option<u64>,
    /// Print one line for each host
    #[arg(short, long)]
    one_line: bool,
    /// Also write each host's result to a file of its name in this folder
    #[arg(short, long, value_name = "FOLDER")]
    tree: Option<PathBuf>,
    /// Find group_vars, host_vars, roles and files as a playbook in this folder would
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    tasks: TaskFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(arguments: Arguments) -> Result<u8, Failure> {
    let only_lists = arguments.tasks.list_hosts;
    let mut session = Session::with_flags(arguments.inputs, arguments.tasks, !only_lists);
    if let Ok(Session { settings, defaults, .. }) = &mut session {
        settings.display.json_document.take_if(|_| !defaults.callbacks_for_exec);
    }
    let (names, layout) = (vec!["exec".into()], Layout::AdHoc { one_line: arguments.one_line });
    arguments.output.report(session, Subject { names, layout, tree: arguments.tree }, |session, reports| {
        if only_lists {
            return list_hosts(&session, &arguments.pattern);
        }

        let Session { mut settings, keyring, defaults, .. } = session;
        settings.task_timeout = arguments.task_timeout.map_or(settings.task_timeout, |limit| seconds(Some(limit)));
        let task = AdHoc {
            pattern: arguments.pattern,
            module: arguments.module_name.or(defaults.module).unwrap_or("command".into()),
            arguments: arguments.module_arguments.or(defaults.module_arguments).unwrap_or_default(),
            background: arguments.background,
            poll: arguments.poll.or(defaults.poll_interval),
            playbook_dir: arguments.playbook_dir.or(defaults.playbook_dir).map(std::path::absolute).transpose()?,
        };
        settings.plugins.playbook_folders.extend(task.playbook_dir.clone());
        if task.arguments.is_empty() && ["command", "shell", "raw", "script"].contains(&catalog::short(&task.module)) {
            let is_playbook = task.pattern.ends_with(".yml") || task.pattern.ends_with(".yaml");
            let help = if is_playbook { FOR_PLAYBOOKS } else { "give it with -a" };
            return Err(Failure::options(Diagnostic::new(format!("'{}' needs a command", task.module)).help(help)));
        }
        if catalog::short(&task.module) == "import_playbook" {
            return Err(Failure::options(Diagnostic::new("import_playbook is no module").help(FOR_PLAYBOOKS)));
        }
        let run = Run::ad_hoc(Arc::new(settings), keyring, &task)?;
        let reporter = if defaults.callbacks_for_exec { run.with_callbacks(reports) } else { reports };
        Ok(process::block_on(run.execute(reporter))?)
    })
}

fn list_hosts(session: &Session, pattern: &str) -> Result<Status, Failure> {
    let hosts = session.select(&session.store()?.inventory.read(), pattern)?;
    if hosts.is_empty() && session.settings.limit.is_some() {
        return Err(Diagnostic::new("the pattern and --limit leave no hosts").into());
    }
    let lines: String = hosts.iter().map(|host| format!("    {host}\n")).collect();
    print(format!("  hosts ({}):\n{lines}", hosts.len()))?;
    Ok(Status::Success)
}
