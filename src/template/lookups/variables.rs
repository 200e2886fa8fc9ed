//! Lookups into the run's own variables and inventory.

use super::{for_each_term, lists};
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result};
use crate::template::object::{Python, Value};
use crate::template::python::regex::{RegexFlags, python_regex};

pub fn values(mut args: Args) -> Result<Vec<Value>> {
    let (scope, default) = (args.scope, args.take("default").value);
    for_each_term(args, |name| {
        Ok(vec![
            scope.variable(name)?.or_else(|| default.clone()).map_or_else(|| Fault::no_variable(name).defer(), Ok)?,
        ])
    })
}

pub fn names(args: Args) -> Result<Vec<Value>> {
    let names = args.scope.names();
    for_each_term(args, |pattern| {
        let regex = python_regex(pattern, RegexFlags::default())?;
        let if_found = |name| regex.is_found(name).map(|found| found.then(|| Value::from(name))).transpose();
        Ok(names.iter().map(AsRef::as_ref).filter_map(if_found).collect::<Result<_, _>>()?)
    })
}

pub fn host_names(args: Args) -> Result<Vec<Value>> {
    let (scope, patterns) = (args.scope, lists::items(args)?);
    let pattern = patterns.iter().map(Python::string).collect::<Result<Vec<_>>>()?.join(",");
    Ok(scope.variables().hosts_matching(&pattern)?.into_iter().map(Value::from).collect())
}
