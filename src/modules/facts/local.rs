//! `ansible_local`: the host's own `*.fact` files, as JSON or INI, or programs that print either.

use std::path::Path;

use futures_util::future::try_join_all;

use super::{Gathered, Survey, ini, unless_refused};
use crate::host::{FileKind, HostError, Process, Stat};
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
            let value = load(survey, &path, &entry.stat).await?;
            Ok::<_, HostError>((name, value.inspect_err(|problem| call.warn(problem)).unwrap_or_else(Value::from)))
        })
    });
    Ok(map! { "local" => Map::from_iter(try_join_all(facts).await?) })
}

/// A fact that cannot be loaded becomes the text that says why.
async fn load(survey: &Survey<'_>, path: &Path, stat: &Stat) -> Result<Result<Value, String>, HostError> {
    let shown = path.display();
    if stat.kind == FileKind::Link {
        return Ok(Err(format!("Could not stat fact ({shown}): the link leads nowhere")));
    }
    let text = if stat.executable {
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
    let value = serde_json::from_str(&text).ok().or_else(|| ini::parse(&text).map(Value::from));
    Ok(value.ok_or_else(|| format!("error loading facts as JSON or ini - please check content: {shown}")))
}
