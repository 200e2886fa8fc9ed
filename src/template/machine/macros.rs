//! Calls of macros. minijinja can run one only in the rendering that made it, so a template whose value holds a macro
//! keeps its rendering alive for those that read the value.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};
use minijinja::{Captured, State};
use parking_lot::Mutex;

use super::Run;
use super::output::Capture;
use crate::template::Engine;
use crate::template::arguments::Args;
use crate::template::compile::RENAMED;
use crate::template::fault::{Fault, Result, fail, nested};
use crate::template::object::{Dict, List, Python, Value, View, dict, handed_over, tuple};
use crate::template::python::access::is_macro;

self_cell::self_cell!(
    pub struct Rendering {
        owner: Arc<Engine>,
        #[not_covariant]
        dependent: Captured,
    }
);

pub struct Home {
    pub run: Arc<Run>,
    pub rendering: Mutex<Rendering>,
}

/// A macro of a rendering that has ended.
pub struct Lent {
    callee: Value,
    home: Arc<Home>,
}

impl Home {
    /// The value, with each macro in it made callable from other templates.
    pub fn lend(self: &Arc<Self>, value: Value) -> Result<Value> {
        let each = |item| nested(|| self.lend(item));
        Ok(match value.view() {
            _ if !holds_own_macro(&value)? => value,
            View::List(list) => List::of(list.flavor, list.lazy_items()?.into_iter().map(each).collect::<Result<_>>()?),
            View::Dict(entries) => {
                let entries = entries.lazy_entries()?.into_iter().map(|(key, item)| Ok((key, each(item)?)));
                dict(entries.collect::<Result<Vec<_>>>()?)
            }
            _ => Value::from_object(Lent { callee: value, home: self.clone() }),
        })
    }
}

/// What stands for a variable is not looked into, since that would render it.
fn holds_own_macro(value: &Value) -> Result<bool> {
    let inner = match value.view() {
        View::List(list) => list.own_items(),
        View::Dict(dict) => dict.own_values(),
        _ => return Ok(is_macro(value) && value.downcast_object_ref::<Lent>().is_none()),
    };
    nested(|| inner.iter().try_fold(false, |found, item| Ok(found || holds_own_macro(item)?)))
}

pub fn call(state: &mut State, run: &Arc<Run>, callee: &Value, args: Args) -> Result<Value> {
    let Some(Lent { callee, home }) = callee.downcast_object_ref() else { return call_own(state, run, callee, args) };
    if Arc::ptr_eq(run, &home.run) {
        return call_own(state, run, callee, args);
    }
    for argument in args.positional.iter().chain(args.named.iter().map(|(_, value)| value)) {
        if holds_own_macro(argument)? {
            fail!("a macro that a variable holds cannot be handed a macro or a call block; import it from a file");
        }
    }
    let Some(mut rendering) = home.rendering.try_lock() else {
        fail!("macros of different variables cannot call each other in a ring");
    };
    let value = rendering.with_dependent_mut(|_, rendering| {
        rendering.with_state_mut(|state| call_own(state, &home.run, callee, args))
    })?;
    home.lend(value)
}

fn call_own(state: &mut State, run: &Run, callee: &Value, mut args: Args) -> Result<Value> {
    for argument in args.positional.iter_mut().chain(args.named.iter_mut().map(|(_, value)| value)) {
        *argument = handed_over(argument)?;
    }
    let arguments = fitted(callee, args)?.pack();
    let depth = run.output.lock().depth();
    run.output.lock().begin_capture(Capture::Value);
    // The inner result is minijinja's, so that it keeps the line inside the macro.
    if let Err(error) = nested(|| Ok(callee.call(state, &arguments)))? {
        run.output.lock().unwind(depth);
        return Fault::defer(super::located(error, &run.scope));
    }
    Ok(run.output.lock().end_capture())
}

/// Gives arguments the names that their parameters have got, and moves those that the macro does not declare into
/// `varargs` and `kwargs`, if it uses those.
fn fitted<'a>(callee: &Value, mut args: Args<'a>) -> Result<Args<'a>> {
    let parameters: Vec<String> = callee.get_attr("arguments")?.try_iter()?.map(String::from).collect();
    let declares = |name: &str| parameters.iter().any(|parameter| parameter == name);
    for (name, _) in &mut args.named {
        if let Some(renamed) = parameters.iter().find(|parameter| parameter.strip_prefix(RENAMED) == Some(name)) {
            name.clone_from(renamed);
        }
    }
    if declares("kwargs") {
        let surplus: Vec<_> = args.named.extract_if(.., |(name, _)| !declares(name) && name != "caller").collect();
        args.named.push((
            "kwargs".into(),
            Dict::literal(surplus.into_iter().map(|(name, value)| (name.into(), value)).collect()),
        ));
    }
    if let Some(declared) = parameters.iter().position(|parameter| parameter == "varargs") {
        let surplus = args.positional.split_off(declared.min(args.positional.len()));
        args.named.push(("varargs".into(), tuple(surplus)));
    }
    Ok(args)
}

impl Object for Lent {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.callee.as_object()?.get_value(key)
    }
}

impl fmt::Debug for Lent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.callee, out)
    }
}
