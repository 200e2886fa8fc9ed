//! The `debugger` keyword and the `debug` strategy.

mod objects;
mod python;

use std::sync::Arc;

use super::batch::Batch;
use super::errand::Errand;
use super::looping::HIDDEN_LABEL;
use super::result::TaskResult;
use super::state::{Halt, Seat};
use super::task::Assignment;
use super::{Fatal, Status, arguments};
use crate::playbook::{Action, Scope, Task};
use crate::python::helper::Console;
use crate::report::{News, Verdict};
use crate::source::{Diagnostic, Origin, Source};
use crate::template::Templar;
use crate::value::{Authored, JsonStyle, Map, Value};
use crate::vars::Level;
use crate::{map, secrets};

const HELP: &str = "\
p EXPRESSION                 print task, task.args, task_vars['name'], host, result or any variable
task.args['name'] = VALUE    change an argument
del task.args['name']        take an argument away
task.keyword = VALUE         change a keyword, such as become
task_vars['name'] = VALUE    change a variable, for this task on this host; then use update_task
u, update_task               render the task afresh, dropping the changes to its arguments and keywords
r, redo                      run the task again
c, continue                  go on with this result
q, quit                      end the run
Any other line is Python if there is a runtime, and else a Jinja expression.";

impl Batch<'_> {
    /// Opens the debugger on each result that calls for it. A `redo` replaces the result.
    pub async fn debug(&self, assignment: &Arc<Assignment>, results: &mut [(Seat, TaskResult)]) -> Result<(), Fatal> {
        if !self.rules.debugs_failures && assignment.task.scope.written("debugger").next().is_none() {
            return Ok(());
        }
        for (seat, result) in results {
            let errand = Errand { assignment: assignment.clone(), host: self.hosts[*seat].clone() };
            let mut session = Session {
                batch: self,
                seat: *seat,
                errand,
                result,
                original: &assignment.task,
                variables: Map::new(),
                arguments: Map::new(),
                keywords: Map::new(),
                python: None,
            };
            while self.calls_for_debugger(&session.errand, session.result)? {
                let _console = self.context.console.lock().await;
                let goes_again = session.converse().await;
                // Under `free`, the other hosts must stop too.
                if !goes_again.inspect_err(|_| self.state.lock().halt = Some(Halt::EndPlay))? {
                    break;
                }
                let Errand { assignment, host } = &session.errand;
                // As after a rescue, the summaries must not hold the earlier failure against the host.
                if session.result.verdict >= Verdict::Failed && !session.result.ignored {
                    assignment.tell(host, News::Rescued);
                }
                assignment.tell(host, News::Started);
                *session.result = session.errand.run().await;
                session.errand.report(session.result);
            }
        }
        Ok(())
    }

    fn calls_for_debugger(&self, errand: &Errand, result: &TaskResult) -> Result<bool, Diagnostic> {
        let is_ignored = result.ignored && !self.context.settings.debugs_ignored_failures;
        let has_failed = result.verdict == Verdict::Failed && !is_ignored;
        // A wrong value has failed the task.
        Ok(match occasion(&errand.task().scope, &errand.first_turn()?.templar).unwrap_or(Some("never")) {
            _ if self.is_halted() => false,
            Some("always") => true,
            Some("on_failed") => has_failed,
            Some("on_unreachable") => result.verdict == Verdict::Unreachable,
            Some("on_skipped") => result.verdict == Verdict::Skipped,
            Some(_) => false,
            None => self.rules.debugs_failures && (has_failed || result.verdict == Verdict::Unreachable),
        })
    }
}

/// The `debugger` keyword.
pub fn occasion(scope: &Scope, templar: &Templar) -> Result<Option<&'static str>, Diagnostic> {
    const OCCASIONS: [&str; 5] = ["always", "never", "on_failed", "on_unreachable", "on_skipped"];
    let Some((value, origin)) = scope.rendered("debugger", templar)?.filter(|(value, _)| value.is_truthy()) else {
        return Ok(None);
    };
    OCCASIONS.into_iter().find(|known| value.as_str() == Some(known)).map(Some).ok_or_else(|| {
        let error = origin.error(format!("'debugger' must be one of {}", OCCASIONS.join(", ")));
        error.suggest(&value.to_string(), OCCASIONS)
    })
}

struct Session<'a, 'b> {
    batch: &'a Batch<'b>,
    seat: Seat,
    errand: Errand,
    result: &'a mut TaskResult,
    original: &'a Task,
    /// The user's changes.
    variables: Map,
    arguments: Map,
    keywords: Map,
    /// Keeps the names that the user's Python has bound.
    python: Option<Console>,
}

impl Session<'_, '_> {
    /// Whether the task is to run again. Answers go out with the next prompt, and so never into a log.
    async fn converse(&mut self) -> Result<bool, Fatal> {
        let context = self.errand.assignment.context.clone();
        let prompt = format!("[{}] TASK: {} (debug)> ", self.errand.host, self.errand.assignment.heading.title);
        let stop = |diagnostic| Fatal { diagnostic, status: Status::Interrupted };
        let mut answer = String::new();
        loop {
            let Some(line) = context.ask_for_command(&format!("{answer}{prompt}")).await else {
                let error =
                    self.errand.task().origin.error("the debugger needs a terminal, or commands on standard input");
                return Err(stop(error.help("give the task `debugger: never` to run it unattended")));
            };
            let outcome = match line.trim().split_once(' ').unwrap_or((line.trim(), "")) {
                _ if crate::interrupt::is_asked() => return Ok(false),
                ("", _) => Ok(None),
                ("r" | "redo", "") => return Ok(true),
                ("c" | "continue", "") => return Ok(false),
                ("q" | "quit", "") => return Err(stop(Diagnostic::new("the run was ended in the debugger"))),
                ("h" | "help" | "?", _) => Ok(Some(HELP.to_owned())),
                ("u" | "update_task", "") => {
                    (self.arguments, self.keywords) = (Map::new(), Map::new());
                    self.apply_changes().map(|()| None)
                }
                _ => self.obey(line.trim()),
            };
            answer = outcome
                .unwrap_or_else(|error| Some(format!("*** {error}")))
                .map(|text| text + "\n")
                .unwrap_or_default();
        }
    }

    /// Takes the line's expressions as Jinja's, which are close to Python's.
    fn obey_natively(&mut self, line: &str) -> Result<Option<String>, Diagnostic> {
        match (line.split_once(' '), line.split_once('=')) {
            (Some(("p" | "pprint", expression)), _) => self.show(expression),
            (Some(("del", target)), _) => self.assign(target, None).map(|()| None),
            (_, Some((target, value))) if is_assignable(target.trim_end()) && !value.starts_with('=') => {
                self.assign(target, Some(self.evaluate(value, false)?)).map(|()| None)
            }
            _ => self.show(line.strip_prefix("print").filter(|it| it.starts_with('(')).unwrap_or(line)),
        }
    }

    fn show(&self, expression: &str) -> Result<Option<String>, Diagnostic> {
        Ok(Some(match expression.trim() {
            "task" => format!("TASK: {}", self.errand.assignment.heading.title),
            _ => shown(&self.evaluate(expression, true).map_err(|error| error.help("'help' lists the commands"))?),
        }))
    }

    /// Gives this host a task of its own.
    fn apply_changes(&mut self) -> Result<(), Diagnostic> {
        let amended = self.original.amended(&self.arguments, &self.keywords);
        let task = Arc::new(amended.inspect_err(|_| self.arguments = Map::new())?);
        let assigned = self.batch.assign(self.errand.assignment.heading.node, &task, self.seat);
        let mut assignment = assigned.map_err(|fatal| fatal.diagnostic)?;
        if let Some(own) = Arc::get_mut(&mut assignment) {
            own.frame.layers.set(Level::Debugger, &self.variables);
        }
        self.errand.assignment = assignment;
        Ok(())
    }

    fn rendered_arguments(&self) -> Result<Map, Diagnostic> {
        Ok(arguments::render(&self.errand.assignment, &self.errand.first_turn()?.templar)?.1)
    }

    /// Those that cannot be rendered, as in a loop, are given as they were written.
    fn shown_arguments(&self) -> Map {
        match (self.rendered_arguments(), &self.errand.task().action) {
            (Ok(arguments), _) => arguments,
            (_, Action::Module { arguments, .. }) => {
                let as_data = |value: &Value| if value.is_literal() { value.clone() } else { value.to_string().into() };
                arguments.iter().map(|(name, value)| (name, as_data(value))).collect()
            }
            _ => Map::new(),
        }
    }

    fn evaluate(&self, expression: &str, for_display: bool) -> Result<Value, Diagnostic> {
        let mut result = self.result.as_map();
        if let Some(inner) = ["_result", "utr"].into_iter().find(|inner| expression.contains(&format!(".{inner}"))) {
            result = map! { inner => result };
        }
        let (mut task, mut result) = (self.task_object()?, Value::from(result));
        task.insert("args", self.shown_arguments());
        if for_display && self.result.hidden {
            result = HIDDEN_LABEL.into();
            ["args", "environment", "loop", "vars"].into_iter().for_each(|name| task.insert(name, HIDDEN_LABEL));
        }
        let host: Value =
            if expression.contains("host.") { self.host_object().into() } else { self.errand.host.clone().into() };
        let locals = map! { "task" => task, "host" => host, "play_context" => self.play_context(), "result" => result };
        let templar = self.errand.first_turn()?.templar.with(locals);
        let text = expression.trim().replace("task_vars", "vars");
        let expression = Authored { origin: Origin::start_of(Source::new("<debugger>", &text)), text };
        let value = if for_display { templar.evaluate_for_display(&expression) } else { templar.evaluate(&expression) };
        value.map_err(|error| Diagnostic { origin: None, ..error.diagnostic })
    }

    /// `target` is such as `task.become`, `task.args['a']` or `task_vars['a']['b']`. `None` deletes it.
    fn assign(&mut self, target: &str, value: Option<Value>) -> Result<(), Diagnostic> {
        let Some((owner, subscripts)) = target.trim().split_once('[') else {
            let (owner, name) = target.trim().split_once('.').ok_or_else(unfit)?;
            return self.change(owner, name, value);
        };
        let path = self.evaluate(&format!("[{}", subscripts.replace("][", ", ")), false)?;
        let Some([Value::Str(name), inner @ ..]) = path.as_list() else { return Err(unfit()) };
        let value = match inner {
            [] => value,
            _ => Some(changed(
                self.evaluate(&format!("{owner}[{}]", Value::from(name.clone()).repr()), false)?,
                inner,
                value,
            )?),
        };
        self.change(owner, name, value)
    }

    /// `owner` is `task`, `task.args` or `task_vars`.
    fn change(&mut self, owner: &str, name: &str, value: Option<Value>) -> Result<(), Diagnostic> {
        match (owner, value) {
            ("task.args", value) => {
                let omit = || Value::authored("{{ omit }}", &self.original.origin);
                self.arguments.insert(name, value.unwrap_or_else(omit));
            }
            ("task", value) => {
                let keyword = map! { name => value };
                self.original.amended(&Map::new(), &keyword)?;
                self.keywords.update(&keyword);
            }
            ("task_vars", Some(value)) => {
                // As in Ansible, arguments that were rendered stay as they are until `update_task`.
                if let (Ok(rendered), None) = (self.rendered_arguments(), &self.original.looping) {
                    self.arguments.update(&rendered);
                }
                self.variables.insert(name, value);
            }
            ("task_vars", None) => return Err(Diagnostic::new("a variable cannot be deleted")),
            _ => return Err(unfit()),
        }
        self.apply_changes()
    }
}

fn is_assignable(target: &str) -> bool {
    target.ends_with(']') || target.contains('.') && target.chars().all(|it| it.is_alphanumeric() || "._".contains(it))
}

fn unfit() -> Diagnostic {
    Diagnostic::new("only task.keyword, task.args['name'] and task_vars['name'] can be changed")
}

/// `whole`, with what lies at `path` replaced or taken away.
fn changed(mut whole: Value, path: &[Value], value: Option<Value>) -> Result<Value, Diagnostic> {
    let [key, deeper @ ..] = path else { return Ok(value.unwrap_or_default()) };
    let missing = || Diagnostic::new(format!("there is no entry {}", key.repr()));
    let removes = deeper.is_empty() && value.is_none();
    match &mut whole {
        Value::Map(map) if removes => drop(map.entries_mut().shift_remove(key).ok_or_else(missing)?),
        Value::Map(map) => {
            let entry = map.entries_mut().entry(key.clone()).or_default();
            *entry = changed(entry.clone(), deeper, value)?;
        }
        Value::List(items) => {
            let index = key.to_int().and_then(|index| usize::try_from(index).ok()).filter(|index| *index < items.len());
            let (index, items) = (index.ok_or_else(missing)?, Arc::make_mut(items));
            match removes {
                true => drop(items.remove(index)),
                false => items[index] = changed(items[index].clone(), deeper, value)?,
            }
        }
        _ => return Err(missing()),
    }
    Ok(whole)
}

fn shown(value: &Value) -> String {
    match &secrets::mask_value(value, &secrets::mask_whole) {
        value @ (Value::List(_) | Value::Map(_)) => JsonStyle { ensure_ascii: false, ..JsonStyle::nice() }.write(value),
        scalar => scalar.repr().to_string(),
    }
}
