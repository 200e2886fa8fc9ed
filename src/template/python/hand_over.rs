//! What Quorate's own filters, lookups and methods leave to Python.

use serde_json::json;

use crate::foresight;
use crate::python::runtime;
use crate::source::Diagnostic;
use crate::template::Bridge;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fault};
use crate::template::object::{Python, Value, dict, list};
use crate::template::scope::Scope;

/// `lack` says what has no native form, and is the error if there is no Python either.
pub fn hand_over<T>(lack: Fault, scope: &Scope, in_python: impl FnOnce() -> Result<T>) -> Result<T> {
    let _disturbance = foresight::disturb().map_err(fault)?;
    let Err(missing) = runtime::find(&scope.engine().settings) else { return in_python() };
    let message = format!("{}, so it needs Python; {}", lack.diagnostic.message, missing.message);
    Err(Diagnostic { message, help: lack.diagnostic.help.or(missing.help), origin: None }.into())
}

pub fn call_method(receiver: &Value, name: &str, args: Args) -> Result<Value> {
    let lack = Fault::lacking(format!("this call of {}.{name} has no native form", receiver.type_name()));
    hand_over(lack, args.scope, || {
        let (engine, mut bridge) = (args.scope.engine(), Bridge::new(args.scope.clone()));
        let request = json!({
            "receiver": bridge.encode(receiver)?,
            "name": name,
            "arguments": bridge.encode(&list(args.positional))?,
            "options": bridge.encode(&dict(args.named))?,
        });
        bridge.decode(&engine.wait_for(|| engine.helper().ask_plainly("plugins.call_method", request))?)
    })
}
