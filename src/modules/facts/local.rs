//! `ansible_local`: the host's own `*.fact` files, as JSON or INI, or programs that print either.

use std::path::Path;

use futures_util::future::try_join_all;
use ini::{Ini, ParseOption};

use super::{Gathered, Survey, unless_refused};
use crate::host::{HostError, Process};
use crate::map;
use crate::modules::Call;
use crate::value::{Map, Value};

pub async fn gather(survey: &Survey<'_>, call: &Call<'_>) -> Gathered {
    let folder = survey.host.expand(call.args.text("fact_path").unwrap_or_default()).await?;
    let entries = unless_refused(survey.host.walk(&folder, Some(1), true, None).await)?.unwrap_or_default();
    let facts = entries.iter().filter_map(|entry| {
        let name = entry.path.to_str()?.strip_suffix(".fact").filter(|name| !name.starts_with('.'))?;
        let path = Path::new(&folder).join(&entry.path);
        Some(async move {
            let value = load(survey, &path, entry.stat.executable).await?;
            Ok::<_, HostError>((name, value.inspect_err(|problem| call.warn(problem)).unwrap_or_else(Value::from)))
        })
    });
    Ok(map! { "local" => Map::from_iter(try_join_all(facts).await?) })
}

/// A fact that cannot be loaded becomes the text that says why.
async fn load(survey: &Survey<'_>, path: &Path, is_program: bool) -> Result<Result<Value, String>, HostError> {
    let shown = path.display();
    let text = if is_program {
        let _disturbance = crate::foresight::disturb()?;
        match survey.host.probe(Process::new([path.to_string_lossy()])).await {
            Ok(output) if output.succeeded() => output.stdout_text(),
            Ok(output) => {
                let (status, said) = (output.status, output.stderr_text());
                return Ok(Err(format!("Failure executing fact script ({shown}), rc: {status}, err: {said}")));
            }
            Err(HostError::Refused(refusal)) => return Ok(Err(refusal.message)),
            Err(error) => return Err(error),
        }
    } else {
        survey.text(path).await?
    };
    Ok(parse(&text).ok_or_else(|| format!("error loading facts as JSON or ini - please check content: {shown}")))
}

fn parse(text: &str) -> Option<Value> {
    if let Ok(json) = serde_json::from_str(text) {
        return Some(json);
    }
    let plain = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
    let ini = Ini::load_from_str_opt(text, plain).ok().filter(|ini| ini.general_section().is_empty())?;
    let sections = ini.iter().filter_map(|(name, entries)| {
        Some((name?, Map::from_iter(entries.iter().map(|(key, value)| (key.to_lowercase(), value)))))
    });
    Some(Map::from_iter(sections).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_json_or_ini_with_lower_case_keys() {
        assert_eq!(parse("[1]").unwrap().to_string(), "[1]");
        assert_eq!(parse("[S]\nKey = \"V\"\nn: 2").unwrap().to_string(), r#"{'S': {'key': '"V"', 'n': '2'}}"#);
        assert_eq!(parse("junk"), None);
        assert_eq!(parse("key = outside"), None);
    }
}
