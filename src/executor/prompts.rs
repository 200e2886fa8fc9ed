//! `vars_prompt`.

use super::context::Context;
use super::play;
use crate::map;
use crate::playbook::{Play, Prompt};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Authored, Map, Value};

/// What is typed is data, whether or not the prompt is marked `unsafe`.
pub async fn ask(context: &Context, play: &Play) -> Result<Map, Diagnostic> {
    let mut answers = Map::new();
    for prompt in &play.prompts {
        let templar = play::templar(context, play, &play.stage)?;
        let options = templar.render(&prompt.options).map_err(|error| error.diagnostic)?;
        let name = options.get("name").map(Value::to_string).unwrap_or_default();
        if !context.settings.extra_vars.contains(&name) {
            let answer = answer(context, &name, &options).await;
            answers.insert(name, encrypted(answer, &options, prompt, &templar)?);
        }
    }
    Ok(answers)
}

/// For listings, which ask nothing.
pub fn defaults(play: &Play) -> Map {
    let default = |prompt: &Prompt| Some((prompt.options.get("name")?.clone(), prompt.options.get("default").cloned()));
    play.prompts.iter().filter_map(default).collect()
}

async fn answer(context: &Context, name: &str, options: &Value) -> String {
    let flag = |option, default| options.get(option).and_then(Value::to_bool).unwrap_or(default);
    let default = options.get("default").filter(|default| !default.is_null());
    let question = options.get("prompt").map_or_else(|| name.to_owned(), Value::to_string);
    let question = default.map_or_else(|| format!("{question}: "), |default| format!("{question} [{default}]: "));
    let echo = !flag("private", true);
    loop {
        let Some(typed) = context.ask(&question, echo).await else {
            context.warn(&format!("not asking for '{name}', since there is no terminal; give it with -e"));
            return default.unwrap_or(&Value::Null).to_string();
        };
        if !flag("confirm", false) || context.ask(&format!("confirm {question}"), echo).await.as_ref() == Some(&typed) {
            return default.filter(|_| typed.is_empty()).map_or(typed, Value::to_string);
        }
        context.emit(crate::report::Event::Error(&Diagnostic::new("the two answers differ")));
    }
}

fn encrypted(answer: String, options: &Value, prompt: &Prompt, templar: &Templar) -> Result<Value, Diagnostic> {
    let Some(scheme) = options.get("encrypt").filter(|scheme| scheme.is_truthy()) else { return Ok(answer.into()) };
    let inputs = map! { "answer" => answer, "scheme" => scheme, "salt" => options.get("salt"), "size" => options.get("salt_size") };
    let text = "prompt.answer | password_hash(prompt.scheme, prompt.salt, prompt.size)".to_owned();
    let hash = templar.with(map! { "prompt" => inputs }).evaluate(&Authored { text, origin: prompt.origin.clone() });
    hash.map_err(|error| error.diagnostic)
}
