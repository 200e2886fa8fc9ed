//! `ansible_failed_task`: a task's keywords, as a `rescue` reads them.

use super::result::TaskResult;
use super::task::Assignment;
use crate::map;
use crate::playbook::{Action, Condition, Loop, ModuleName, Scope};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Map, Value};

type Convert = fn(Value) -> Option<Value>;

const AS_GIVEN: Convert = Some;
const FLAG: Convert = |value| value.to_bool().map(Value::from);
const WHOLE: Convert = |value| value.to_int().map(Value::from);
const SECONDS: Convert = |value| value.to_duration().map(|time| Value::Float(time.as_secs_f64()));
const LIST: Convert = |value| Some(value.one_or_many().iter().collect());

pub fn describe(assignment: &Assignment, result: &TaskResult, templar: &Templar) -> Result<Map, Diagnostic> {
    let (task, settings) = (&assignment.task, &assignment.context.settings);
    let (scope, login) = (&task.scope, &settings.connection);
    let lifetime = keyword(scope, "async", WHOLE, templar).unwrap_or(0.into());
    let resolved = match &task.action {
        Action::Module { module: ModuleName::Native(module), .. } => module.name.to_owned(),
        _ => qualified(&task.action_name),
    };
    let connection = templar.variable("ansible_connection").ok().flatten().map(|name| qualified(&name.to_string()));
    let registers = task.registers.iter().map(|register| {
        let kept = register.projection.as_ref().map_or("_task.polymorphic_result", |projection| &projection.text);
        (register.name.as_str(), kept)
    });
    let looping = task.looping.as_deref();
    let mut described = map! {
        "name" => assignment.name.clone().unwrap_or_default(),
        "action" => &task.action_name,
        "_resolved_action" => resolved,
        "args" => match &task.action {
            Action::Module { arguments, .. } if looping.is_some() => arguments.clone(),
            _ => result.arguments.clone(),
        },
        "no_log" => result.hidden,
        "tags" => scope.tags(None)?,
        "vars" => task.own_vars.clone(),
        "collections" => scope.collections.clone(),
        "connection" => connection,
        "environment" => environment(scope, templar),
        "module_defaults" => every(scope, "module_defaults").collect::<Value>(),
        "any_errors_fatal" => assignment.any_errors_fatal,
        "async" => &lifetime,
        "async_val" => &lifetime,
        "register" => (!task.registers.is_empty()).then(|| registers.collect::<Map>()),
        "when" => written(&scope.when),
        "changed_when" => written(&task.changed_when),
        "failed_when" => written(&task.failed_when),
        "until" => written(&task.until),
        "loop" => looping.map(|looping| looping.items.clone()),
        "loop_with" => looping.and_then(|looping| looping.lookup.clone()),
        "loop_control" => loop_control(looping, templar),
    };
    let defaults = [
        ("become", FLAG, login.escalate.into()),
        ("become_exe", AS_GIVEN, Value::Null),
        ("become_flags", AS_GIVEN, Value::Null),
        ("become_method", AS_GIVEN, login.become_method.as_deref().unwrap_or("sudo").into()),
        ("become_user", AS_GIVEN, login.become_user.clone().into()),
        ("check_mode", FLAG, settings.check.into()),
        ("debugger", AS_GIVEN, Value::Null),
        ("delay", SECONDS, Value::Float(5.0)),
        ("delegate_facts", FLAG, Value::Null),
        ("delegate_to", AS_GIVEN, Value::Null),
        ("diff", FLAG, settings.diff.into()),
        ("ignore_errors", FLAG, false.into()),
        ("ignore_unreachable", FLAG, false.into()),
        ("notify", LIST, Value::Null),
        ("poll", WHOLE, 15.into()),
        ("port", WHOLE, Value::Null),
        ("remote_user", AS_GIVEN, login.user.clone().into()),
        ("retries", WHOLE, Value::Null),
        ("run_once", FLAG, Value::Null),
        ("throttle", WHOLE, 0.into()),
        ("timeout", WHOLE, settings.task_timeout.unwrap_or_default().as_secs().into()),
    ];
    described.update(&keywords(scope, defaults, templar));
    Ok(described)
}

fn loop_control(looping: Option<&Loop>, templar: &Templar) -> Map {
    let defaults = [
        ("loop_var", AS_GIVEN, "item".into()),
        ("index_var", AS_GIVEN, Value::Null),
        ("label", AS_GIVEN, Value::Null),
        ("pause", SECONDS, Value::Float(0.0)),
        ("extended", FLAG, Value::Null),
        ("extended_allitems", FLAG, true.into()),
    ];
    let mut control = keywords(looping.map_or(&Scope::default(), |looping| &looping.control), defaults, templar);
    control.insert("break_when", written(looping.map_or(&[], |looping| &looping.break_when)));
    control
}

/// One mapping in a list, or the parts as they were written if some cannot be rendered.
fn environment(scope: &Scope, templar: &Templar) -> Value {
    let merged = every(scope, "environment").try_fold(Map::new(), |mut all, part| {
        all.update(templar.render(part).ok()?.as_map()?);
        Some(all)
    });
    merged.map_or_else(|| every(scope, "environment").collect(), |all| vec![Value::from(all)].into())
}

fn keywords<const N: usize>(scope: &Scope, defaults: [(&str, Convert, Value); N], templar: &Templar) -> Map {
    let value = |(name, convert, default)| (name, keyword(scope, name, convert, templar).unwrap_or(default));
    defaults.into_iter().map(value).collect()
}

/// A value that cannot be rendered stays a template, since it may be why the task failed.
fn keyword(scope: &Scope, name: &str, convert: Convert, templar: &Templar) -> Option<Value> {
    let as_written = || scope.written(name).last().map(|(value, _)| value.clone());
    match scope.rendered(name, templar) {
        Ok(rendered) => convert(rendered?.0).or_else(as_written),
        Err(_) => as_written(),
    }
}

fn every<'a>(scope: &'a Scope, name: &'a str) -> impl Iterator<Item = &'a Value> {
    scope.written(name).flat_map(|(value, _)| value.one_or_many())
}

fn written(conditions: &[Condition]) -> Value {
    conditions.iter().map(Condition::written).collect()
}

fn qualified(plugin: &str) -> String {
    if plugin.contains('.') { plugin.to_owned() } else { format!("ansible.builtin.{plugin}") }
}
