//! A task's arguments, checked against the module's declaration.

use super::{Failure, Form, Module, Parameter};
use crate::source::Diagnostic;
use crate::value::{Map, Value};

/// Under their canonical names, converted, with defaults filled in. A null counts as not given.
#[derive(Debug, Clone)]
pub struct Arguments(Map);

impl Arguments {
    pub fn validate(module: &Module, given: &Map) -> Result<Self, Diagnostic> {
        let mut accepted = Map::new();
        for (key, value) in given.iter() {
            let name = key.to_string();
            match module.parameters().find(|parameter| parameter.answers_to(&name)) {
                Some(parameter) if value.is_null() && parameter.kind != super::Type::Any => {}
                Some(parameter) => accepted.insert(parameter.name, check(module, parameter, value)?),
                None if module.form == Form::Open => accepted.insert(key, value),
                None => {
                    let names = module.parameters().map(|parameter| parameter.name);
                    let message = format!("{} has no parameter '{name}'", module.short_name());
                    return Err(Diagnostic::new(message).suggest(&name, names));
                }
            }
        }
        for parameter in module.parameters() {
            if parameter.required && accepted.get(parameter.name).is_none_or(Value::is_null) {
                return Err(Diagnostic::new(format!("missing required arguments: {}", parameter.name)));
            }
            if let Some(default) = parameter.default_value().filter(|_| !accepted.contains(parameter.name)) {
                accepted.insert(parameter.name, default);
            }
        }
        Ok(Self(accepted))
    }

    pub fn all(&self) -> &Map {
        &self.0
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    /// For a parameter that is required, has a default, or is needed in this case.
    pub fn required_text(&self, name: &str) -> Result<&str, Failure> {
        self.text(name).ok_or_else(|| Failure::new(format!("missing required arguments: {name}")))
    }

    pub fn optional_flag(&self, name: &str) -> Option<bool> {
        self.get(name)?.to_bool()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.optional_flag(name).unwrap_or(false)
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        self.get(name)?.to_int()
    }

    /// Zero if it is negative or not given.
    pub fn seconds(&self, name: &str) -> std::time::Duration {
        std::time::Duration::from_secs(self.int(name).unwrap_or(0).clamp(0, u32::MAX.into()).unsigned_abs())
    }

    pub fn list(&self, name: &str) -> &[Value] {
        self.get(name).and_then(Value::as_list).unwrap_or_default()
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.list(name).iter().map(Value::to_string).collect()
    }

    pub fn map(&self, name: &str) -> Option<&Map> {
        self.get(name)?.as_map()
    }

    pub fn at_most_one_of(&self, names: &[&str]) -> Result<(), Failure> {
        if names.iter().filter(|name| self.get(name).is_some()).count() > 1 {
            return Err(Failure::new(format!("parameters are mutually exclusive: {}", names.join("|"))));
        }
        Ok(())
    }
}

fn check(module: &Module, parameter: &Parameter, value: &Value) -> Result<Value, Diagnostic> {
    let problem = |what: String| Diagnostic::new(format!("'{}' of {} {what}", parameter.name, module.short_name()));
    let shown = if parameter.secret { value.type_name().to_owned() } else { value.repr().to_string() };
    let converted = parameter
        .kind
        .convert(value)
        .ok_or_else(|| problem(format!("must be {}, not {shown}", parameter.kind.description())))?;
    if parameter.choices.is_empty() {
        return Ok(converted);
    }
    // YAML reads a bare `yes` as a boolean, though the choice is the word.
    let is_chosen = |choice: &str| {
        converted.to_string() == choice
            || matches!(value, Value::Bool(_)) && Value::from(choice).to_bool() == value.to_bool()
    };
    match parameter.choices.iter().find(|choice| is_chosen(choice)) {
        Some(choice) => Ok(Value::from(*choice)),
        None => Err(problem(format!("must be one of {}, not {shown}", parameter.choices.join(", ")))
            .suggest(&converted.to_string(), parameter.choices.iter().copied())),
    }
}
