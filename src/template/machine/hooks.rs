//! The operations that compiled templates are made of.

use std::sync::Arc;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, State};

use super::output::Capture;
use super::{Output, RUN, Run, macros};
use crate::template::arguments::Args;
use crate::template::compile::Mode;
use crate::template::fault::{Fault, Result, bounded, nested};
use crate::template::globals::global;
use crate::template::object::{Dict, Imported, List, Python, Sentinel, Value, list, tuple};
use crate::template::python::methods::{Bound, Function};
use crate::template::python::{access, arithmetic, compare};
use crate::template::{file, filters, predicates};

/// Every call goes through this function, because `{% call %}` takes nothing else.
pub const CALL: &str = "__quorate_call";

type Outcome = Result<Value, Error>;
type Arguments = Rest<ValueOrKwargs>;

pub fn environment() -> Environment<'static> {
    let mut hooks = Environment::empty();
    hooks.set_debug(false);
    hooks.set_auto_reload(false);
    hooks.set_formatter(|_, state, value| Ok(run_of(state)?.output.lock().push(value)?));
    add_values(&mut hooks);
    add_operators(&mut hooks);
    add_calls(&mut hooks);
    add_captures(&mut hooks);
    hooks
}

fn add_values(hooks: &mut Environment) {
    hooks.add_filter("variable", |state: &State, local: &Value, name: &str| -> Outcome {
        Ok(if local.is_undefined() { run_of(state)?.variable(name)? } else { local.clone() })
    });
    hooks.add_filter("global", |local: &Value, name: &str| -> Outcome {
        let found = if local.is_undefined() { global(name) } else { Some(local.clone()) };
        let missing = || Fault::no_variable(name).help("import the template 'with context' to give it variables");
        Ok(found.map_or_else(|| missing().defer(), Ok)?)
    });
    hooks.add_filter("embedded", |state: &State, text: &str| -> Outcome {
        let scope = &run_of(state)?.scope;
        let program = scope.engine().programs.inline(text, Mode::Template)?;
        Ok(nested(|| super::run(&program, scope)).or_else(Fault::defer)?)
    });
    hooks.add_filter("absent", |argument: &Value| argument.is_undefined());
    hooks.add_filter("not_given", |name: &str| {
        Value::from_object(Fault::undefined(format!("the macro's parameter '{name}' was not given")))
    });
    hooks.add_filter("blank", |_: &Value| Value::from_object(Sentinel::Blank));
    hooks.add_filter("list", |items: &Value| items.try_iter().map(|items| List::literal(items.collect())));
    hooks.add_filter("tuple", |items: &Value| items.try_iter().map(tuple));
    hooks.add_filter("dict", |flat: &Value| -> Outcome {
        let flat: Vec<Value> = flat.try_iter()?.collect();
        let entries = flat.as_chunks().0.iter().map(|[key, value]| Ok((Dict::key(key)?, value.clone())));
        Ok(Dict::literal(entries.collect::<Result<_>>()?))
    });
    hooks.add_filter("iterate", |value: &Value| -> Outcome { Ok(value.lazy_items()?.into()) });
    hooks.add_filter("walk", |value: &Value, unpack_each: bool| -> Outcome {
        let items = value.lazy_items()?;
        let list = if value.as_list().is_some() { value.clone() } else { list(items) };
        let keys_of = value.as_dict().filter(|dict| !dict.holds_variables()).map(|_| value.clone());
        Ok(Value::make_iterable(move || Walk {
            list: list.clone(),
            keys_of: keys_of.clone(),
            position: 0,
            unpack_each,
        }))
    });
}

/// The items of a `for`. As in Python, it sees what its body does to the list.
struct Walk {
    list: Value,
    /// The dictionary whose keys the list holds.
    keys_of: Option<Value>,
    position: usize,
    unpack_each: bool,
}

impl Walk {
    fn advance(&mut self) -> Result<Option<Value>> {
        let Some(list) = self.list.as_list() else { return Ok(None) };
        if self.keys_of.as_ref().and_then(Python::as_dict).is_some_and(|dict| dict.len() != list.len()) {
            return Err(Fault::new("the dictionary changed its size during the loop").help("loop over its '.keys()'"));
        }
        let item = list.get(bounded(self.position as i128)?)?;
        self.position += 1;
        item.map(|item| if self.unpack_each { item.lazy_items().map(Value::from) } else { Ok(item) }).transpose()
    }
}

impl Iterator for Walk {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.advance().unwrap_or_else(|fault| Some(Error::from(fault).into()))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.list.length().unwrap_or(0).saturating_sub(self.position);
        (left, Some(left))
    }
}

fn add_operators(hooks: &mut Environment) {
    hooks.add_filter("defined", |value: &Value| -> Outcome { Ok(value.usable()?.clone()) });
    hooks.add_filter("negation", |value: &Value| -> Outcome { Ok((!value.truth()?).into()) });
    hooks.add_filter("negative", |value: &Value| -> Outcome { Ok(arithmetic::negative(value)?) });
    hooks.add_filter("attribute", |value: &Value, name: &Value| -> Outcome { Ok(access::attribute(value, name)?) });
    hooks.add_filter("item", |value: &Value, key: &Value| -> Outcome { Ok(access::item(value, key)?) });
    hooks.add_filter("slice", |value: &Value, start: &Value, stop: &Value, step: &Value| -> Outcome {
        Ok(access::slice(value, [start, stop, step])?)
    });
    hooks.add_filter("arithmetic", |left: &Value, operator: &str, right: &Value| -> Outcome {
        Ok(arithmetic::apply(left, operator, right)?)
    });
    hooks.add_filter("compare", |first: &Value, chain: Rest<Value>| -> Outcome {
        let mut left = first;
        for [operator, right] in chain.as_chunks().0 {
            if !compare::holds(left, operator.string()?, right)? {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    });
}

fn add_calls(hooks: &mut Environment) {
    hooks.add_filter("filter", |state: &State, input: &Value, name: &str, arguments: Arguments| -> Outcome {
        Ok(filters::apply(name, input, unpack(&*run_of(state)?, arguments)?)?)
    });
    hooks.add_filter("test", |state: &State, input: &Value, name: &str, arguments: Arguments| -> Outcome {
        Ok(predicates::apply(name, input, unpack(&*run_of(state)?, arguments)?)?)
    });
    hooks.add_function(CALL, call);
    hooks.add_filter("locate", |state: &State, names: &Value, mode: &str, optional: bool| -> Outcome {
        let mode = match mode {
            "isolated" => Mode::Isolated,
            "enclosed" => Mode::Enclosed,
            _ => Mode::Included,
        };
        Ok(locate(&*run_of(state)?, names, mode, optional)?)
    });
}

fn add_captures(hooks: &mut Environment) {
    let mut add = |name, action: fn(&mut Output)| {
        hooks.add_filter(name, move |state: &State, _: &Value| -> Result<(), Error> {
            action(&mut run_of(state)?.output.lock());
            Ok(())
        });
    };
    add("begin_capture", |output| output.begin_capture(Capture::Value));
    add("begin_deferred", |output| output.begin_capture(Capture::Deferred));
    add("begin_extension", |output| output.begin_capture(Capture::Extension));
    add("end_extension", Output::end_extension);
    hooks.add_filter("end_capture", |state: &State, _: &Value| -> Outcome {
        Ok(run_of(state)?.output.lock().end_capture())
    });
    hooks.add_filter("on_line", |state: &State, value: Value, line: usize| -> Outcome {
        let Err(fault) = value.usable() else { return Ok(value) };
        let program = run_of(state)?.scope.engine().programs.named(state.name());
        Ok(program.map_or(value.clone(), |program| Value::from_object(program.locate(fault, line))))
    });
    hooks.add_filter("end_import", |state: &State, names: Value| -> Outcome {
        let output = run_of(state)?.output.lock().end_capture();
        Ok(Value::from_object(Imported { names, output: if output.is_none() { "".into() } else { output } }))
    });
    hooks.add_filter("discard", |_: &Value| ());
}

fn run_of(state: &State) -> Result<Arc<Run>> {
    state.lookup(RUN).and_then(|run| run.downcast_object()).ok_or_else(|| Fault::new(format!("'{RUN}' is reserved")))
}

fn unpack(run: &Run, arguments: Arguments) -> Result<Args<'_>> {
    Args::unpack(&run.scope, arguments.0.into_iter().map(Value::from).collect())
}

fn call(state: &mut State, callee: Value, arguments: Arguments) -> Outcome {
    let run = run_of(state)?;
    let args = unpack(&run, arguments)?;
    if let Err(fault) = callee.usable() {
        return Ok(fault.defer()?);
    }
    if let Some(function) = callee.downcast_object_ref::<Function>() {
        return Ok(function.call(args)?);
    }
    if let Some(Bound { receiver, name }) = callee.downcast_object_ref() {
        return receiver.call_method(state, name, &args.pack());
    }
    if !access::is_macro(&callee) {
        return Err(Fault::new(format!("'{}' object is not callable", callee.type_name())).into());
    }
    Ok(macros::call(state, &run, &callee, args)?)
}

/// The machine's name for the first of `names` that exists.
fn locate(run: &Run, names: &Value, mode: Mode, optional: bool) -> Result<Value> {
    super::reuse::note_unsteady();
    let mut tried = Vec::new();
    for name in if names.as_list().is_some() { names.items()? } else { vec![names.clone()] } {
        match file::included(&run.scope, name.string()?, &run.program.syntax, mode)? {
            Ok(program) => return Ok(program.name.as_str().into()),
            Err(places) => tried.extend(places),
        }
    }
    if !optional {
        let message = format!("the template {} is not in the search path", names.quoted()?);
        return Err(Fault::no_file(&message, tried));
    }
    Ok(Vec::<Value>::new().into())
}
