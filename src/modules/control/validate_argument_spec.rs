use super::option_rules;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::{Map, Value, parse_size};

pub static MODULE: Module = Module::new(
    "ansible.builtin.validate_argument_spec",
    "Checks variables against a specification. It neither converts them nor gives them defaults.",
    &[&[
        Parameter::new("argument_spec", Type::Any, "The options, as in a role's `argument_specs`.").required(),
        Parameter::new("provided_arguments", Type::Map, "Values that are checked in place of the variables."),
        Parameter::new("validate_args_context", Type::Map, "Returned as it is."),
    ]],
    |call| Box::pin(run(call)),
)
// Descriptions are free to show Jinja.
.unrendered(&["argument_spec"]);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let options = opened(call, call.args.get("argument_spec").unwrap_or(&Value::Null))?;
    let options = options.as_map().ok_or_else(|| Failure::invalid("'argument_spec' must be a mapping"))?;
    let mut given = Map::new();
    for name in options.keys().filter_map(Value::as_str) {
        call.templar().variable(name)?.into_iter().for_each(|value| given.insert(name, value));
    }
    call.args.map("provided_arguments").into_iter().for_each(|provided| given.update(provided));
    let mut checker = Checker { call, errors: Vec::new() };
    checker.options(options, &given, "")?;
    let context = call.args.map("validate_args_context").cloned().unwrap_or_default();
    if checker.errors.is_empty() {
        return Ok(Report::message("The arg spec validation passed").with("validate_args_context", context));
    }
    let failure = Failure::new(format!("Validation of arguments failed:\n{}", checker.errors.join("\n")));
    Err(failure.with("argument_errors", checker.errors).with("validate_args_context", context))
}

/// A part of the specification that is a template as a whole is rendered. What is inside a mapping is left alone.
fn opened(call: &Call<'_>, part: &Value) -> Result<Value, Failure> {
    Ok(if matches!(part, Value::Template(_)) { call.templar().render(part)? } else { part.clone() })
}

struct Checker<'a> {
    call: &'a Call<'a>,
    errors: Vec<String>,
}

impl Checker<'_> {
    /// `inside` is the path of the option that holds these, with a final dot.
    fn options(&mut self, options: &Map, given: &Map, inside: &str) -> Result<option_rules::Values, Failure> {
        let (mut missing, mut unknown, mut values) = (Vec::new(), given.clone(), option_rules::Values::default());
        for (name, spec) in options.iter() {
            let (path, spec) = (format!("{inside}{name}"), &opened(self.call, spec)?);
            let aliases = self.setting(spec, "aliases")?;
            let aliases = aliases.as_ref().and_then(Value::as_list).unwrap_or_default();
            let value = aliases.iter().chain([name]).filter_map(|name| unknown.remove(name.as_str()?)).last();
            values.named.extend(value.is_some().then(|| name.clone()));
            let required = self.flag(spec, "required")?;
            if required && self.setting(spec, "default").ok().flatten().is_some_and(|default| !default.is_null()) {
                self.errors.push(format!("the specification of '{path}' has both 'required' and 'default'"));
            }
            let value = match value {
                None if required => {
                    missing.push(path);
                    continue;
                }
                None => self.default_of(spec)?,
                given => given,
            };
            match value {
                None => {}
                Some(Value::Null) if !required && spec.get("default").is_none_or(Value::is_null) => {
                    values.all.insert(name, Value::Null);
                }
                Some(value) => values.all.insert(name, self.option(&path, spec, &value)?.unwrap_or(value)),
            }
        }
        if !missing.is_empty() {
            missing.sort();
            self.errors.push(format!("missing required arguments: {}", missing.join(", ")));
        }
        if !unknown.is_empty() {
            let names: Vec<_> = unknown.keys().map(|name| format!("{inside}{name}")).collect();
            self.errors.push(format!("unsupported arguments: {}", names.join(", ")));
        }
        Ok(values)
    }

    /// A default may name variables that exist only once the role runs.
    fn default_of(&self, spec: &Value) -> Result<Option<Value>, Failure> {
        let empty = self.flag(spec, "apply_defaults")?.then(|| Map::new().into());
        Ok(self.setting(spec, "default").ok().flatten().or(empty))
    }

    /// Returns the value as its type has it.
    fn option(&mut self, path: &str, spec: &Value, value: &Value) -> Result<Option<Value>, Failure> {
        let Some(value) = self.converted(path, self.setting(spec, "type")?, value) else { return Ok(None) };
        let holds_mappings =
            [self.setting(spec, "type")?, self.setting(spec, "elements")?].contains(&Some("dict".into()));
        let inner = opened(self.call, spec.get("options").filter(|_| holds_mappings).unwrap_or(&Value::Null))?;
        let choices = self.setting(spec, "choices")?;
        for item in value.one_or_many() {
            let item = match self.setting(spec, "elements")? {
                Some(kind) => self.converted(path, Some(kind), item),
                None => Some(item.clone()),
            };
            let Some(item) = item else { continue };
            let is_chosen = |choice: &Value| {
                *choice == item
                    || matches!(item.as_str(), Some("True" | "False"))
                        && choice.as_str().is_some()
                        && choice.to_bool() == item.to_bool()
            };
            if let Some(choices) =
                choices.as_ref().filter(|choices| choices.as_list().is_some_and(|all| !all.iter().any(is_chosen)))
            {
                self.errors.push(format!("'{path}' must be one of {choices}"));
            }
            if let Some((options, given)) = inner.as_map().zip(item.as_map()) {
                let broken = self.options(options, given, &format!("{path}."))?.broken_rules(spec);
                self.errors.extend(broken.into_iter().map(|rule| format!("in '{path}', {rule}")));
            }
        }
        Ok(Some(value))
    }

    /// Values are left out of the errors, since they may be secret.
    fn converted(&mut self, path: &str, kind: Option<Value>, value: &Value) -> Option<Value> {
        let kind = kind.map_or("str".into(), |kind| kind.to_string());
        let converted = match (kind.as_str(), value) {
            ("raw", _) => Some(value.clone()),
            ("str" | "path", Value::Null) => Some("".into()),
            (_, Value::Null) | ("json" | "jsonarg", Value::Bool(_) | Value::Int(_) | Value::Float(_)) => None,
            ("str" | "path" | "json" | "jsonarg", _) => Type::Text.convert(value),
            ("bytes" | "bits", _) => {
                parse_size(&value.to_string(), "B", kind == "bits").map(|size| (size as i128).into())
            }
            ("bool", _) => Type::Bool.convert(value),
            ("int", Value::Bool(flag)) => Some(i64::from(*flag).into()),
            ("int", _) => Type::Int.convert(value),
            ("float", _) => Type::Float.convert(value),
            ("list", _) => Type::List.convert(value),
            ("dict", _) => Type::Map.convert(value),
            _ => None,
        };
        if converted.is_none() {
            self.errors.push(format!("'{path}' is of type {}, which cannot be converted to {kind}", value.type_name()));
        }
        converted
    }

    fn flag(&self, spec: &Value, name: &str) -> Result<bool, Failure> {
        Ok(self.setting(spec, name)?.and_then(|flag| flag.to_bool()) == Some(true))
    }

    fn setting(&self, spec: &Value, name: &str) -> Result<Option<Value>, Failure> {
        Ok(spec
            .get(name)
            .filter(|value| !value.is_null())
            .map(|value| self.call.templar().render(value))
            .transpose()?)
    }
}
