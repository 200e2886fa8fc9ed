//! `str.maketrans` and `str.translate`. A table maps code points to code points, to text or to `None`.

use crate::template::arguments::Args;
use crate::template::fault::{Result, bounded_text, fail, fault};
use crate::template::object::{Python, Value, View, dict};

pub fn table(args: Args) -> Result<Value> {
    let [from, to, dropped] = args.bind(["x", "y", "z"])?;
    let Some(to) = to.optional_string()? else {
        let entries = from.required()?.mapping()?.entries()?;
        let entries = entries.into_iter().map(|(key, value)| Ok((code_point(&key)?, value)));
        return Ok(dict(entries.collect::<Result<Vec<_>>>()?));
    };
    let (from, dropped) = (from.string()?, dropped.string_or("")?);
    if from.chars().count() != to.chars().count() {
        fail!("the first two arguments must have the same length");
    }
    let pairs = from.chars().zip(to.chars().map(Some)).chain(dropped.chars().map(|old| (old, None)));
    Ok(dict(pairs.map(|(old, new)| (u32::from(old), new.map(u32::from)))))
}

fn code_point(key: &Value) -> Result<u32> {
    match key.as_str().map(|text| Vec::from_iter(text.chars())).as_deref() {
        Some([only]) => Ok(u32::from(*only)),
        Some(_) => fail!("{} is not one character", key.quoted()?),
        None => u32::try_from(key.integer()?).map_err(fault),
    }
}

pub fn translate(text: &str, args: Args) -> Result<Value> {
    let (table, mut translated) = (args.one("table")?, String::new());
    for old in text.chars() {
        match table.mapping()?.get(&u32::from(old).into())?.as_ref().map(|new| (new, new.view())) {
            None => translated.push(old),
            Some((_, View::None)) => {}
            Some((_, View::Int(code))) => {
                translated.push(char::try_from(u32::try_from(code).map_err(fault)?).map_err(fault)?);
            }
            Some((new, _)) => translated.push_str(new.string()?),
        }
        bounded_text(translated.len())?;
    }
    Ok(translated.into())
}
