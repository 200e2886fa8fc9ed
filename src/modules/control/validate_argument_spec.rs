use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::{Map, Value};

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
    let options = match call.args.get("argument_spec") {
        Some(template @ Value::Template(_)) => call.templar().render(template)?,
        written => written.cloned().unwrap_or_default(),
    };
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

struct Checker<'a> {
    call: &'a Call<'a>,
    errors: Vec<String>,
}

impl Checker<'_> {
    /// `inside` is the path of the option that holds these, with a final dot.
    fn options(&mut self, options: &Map, given: &Map, inside: &str) -> Result<(), Failure> {
        let (mut missing, mut unknown) = (Vec::new(), given.clone());
        for (name, spec) in options.iter() {
            let path = format!("{inside}{name}");
            let aliases = spec.get("aliases").and_then(Value::as_list).unwrap_or_default();
            let value = aliases.iter().chain([name]).filter_map(|name| unknown.remove(name.as_str()?)).last();
            let required = self.setting(spec, "required")?.and_then(|flag| flag.to_bool()) == Some(true);
            match value {
                None if required => missing.push(path),
                None => {}
                Some(Value::Null) if !required && spec.get("default").is_none_or(Value::is_null) => {}
                Some(value) => self.option(&path, spec, &value)?,
            }
        }
        if !missing.is_empty() {
            self.errors.push(format!("missing required arguments: {}", missing.join(", ")));
        }
        if !unknown.is_empty() {
            let names: Vec<_> = unknown.keys().map(|name| format!("{inside}{name}")).collect();
            self.errors.push(format!("unsupported arguments: {}", names.join(", ")));
        }
        Ok(())
    }

    fn option(&mut self, path: &str, spec: &Value, value: &Value) -> Result<(), Failure> {
        let Some(value) = self.converted(path, self.setting(spec, "type")?, value) else { return Ok(()) };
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
            if let Some((options, given)) = spec.get("options").and_then(Value::as_map).zip(item.as_map()) {
                self.options(options, given, &format!("{path}."))?;
            }
        }
        Ok(())
    }

    /// Values are left out of the errors, since they may be secret.
    fn converted(&mut self, path: &str, kind: Option<Value>, value: &Value) -> Option<Value> {
        let kind = kind.map_or("str".into(), |kind| kind.to_string());
        let converted = match (kind.as_str(), value) {
            ("raw", _) => Some(value.clone()),
            ("str" | "path", Value::Null) => Some("".into()),
            (_, Value::Null) => None,
            ("str" | "path" | "json" | "jsonarg" | "bytes" | "bits", _) => Type::Text.convert(value),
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

    fn setting(&self, spec: &Value, name: &str) -> Result<Option<Value>, Failure> {
        Ok(spec
            .get(name)
            .filter(|value| !value.is_null())
            .map(|value| self.call.templar().render(value))
            .transpose()?)
    }
}
