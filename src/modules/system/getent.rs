use super::program::Program;
use crate::map;
use crate::modules::{Call, Effect, Failure, Module, Parameter, Report, Type};
use crate::value::{Map, Value};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("database", Type::Text, "Such as `passwd`, `group` or `hosts`.").required(),
    Parameter::new("key", Type::Text, "The entry to look up. Without it, all of them."),
    Parameter::new("fail_key", Type::Bool, "Fail if there is no such entry.").default("true"),
    Parameter::new("split", Type::Text, "What separates the fields. By default a colon for accounts, else blanks."),
    Parameter::new("service", Type::Text, "The only name service to ask."),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.getent",
    "Reads a name service into the fact `getent_DATABASE`.",
    &[PARAMETERS],
    |call| Box::pin(run(call)),
);

const NO_SUCH_KEY: i32 = 2;

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    let (database, key) = (args.required_text("database")?, args.text("key"));
    let separator = args.text("split").or(["passwd", "shadow", "group", "gshadow"].contains(&database).then_some(":"));
    if separator == Some("") {
        return Err(Failure::invalid("split must not be empty"));
    }
    // Not every `getent` knows `--`.
    if database.starts_with('-') || key.is_some_and(|key| key.starts_with('-')) {
        return Err(Failure::invalid("database and key must not start with a minus"));
    }
    let program = Program::new(&["getent"]).option("-s", args.text("service")).words([database]).words(key);
    let output = call.host().await?.probe(program.0.clone()).await?;
    let (report, entries) = if output.status == NO_SUCH_KEY {
        let message = "One or more supplied key could not be found in the database.";
        if args.flag("fail_key") {
            return Err(Failure::new(message));
        }
        (Report::message(message), map! { key => Value::Null })
    } else {
        (Report::default(), entries(&program.checked(output)?.stdout_text(), separator))
    };
    let facts = map! { format!("getent_{database}") => entries };
    Ok(report.with("ansible_facts", facts.clone()).causing(Effect::Facts(facts)))
}

/// A name with several lines gets a list of lists.
fn entries(text: &str, separator: Option<&str>) -> Map {
    let mut lines = indexmap::IndexMap::<&str, Vec<Value>>::new();
    for line in text.lines() {
        let fields: Vec<&str> =
            separator.map_or_else(|| line.split_whitespace().collect(), |mark| line.split(mark).collect());
        if let Some((name, rest)) = fields.split_first() {
            lines.entry(name).or_default().push(rest.iter().copied().collect());
        }
    }
    lines.into_iter().map(|(name, mut all)| (name, if all.len() == 1 { all.remove(0) } else { all.into() })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_names_keep_every_line() {
        let found = Value::from(entries("a 1  x\nb 2\na 3\n", None));
        assert_eq!(found.to_string(), "{'a': [['1', 'x'], ['3']], 'b': ['2']}");
    }
}
