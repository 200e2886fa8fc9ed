//! The functions and constants that every template can name.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;
use minijinja::value::{Kwargs, Object, ObjectRepr};

use super::arguments::Args;
use super::fault::{Fault, Result, bounded, fail, fault};
use super::lookups;
use super::machine::reuse;
use super::object::{Flavor, List, Python, Sentinel, Value, dict};
use super::python::methods::{Function, entries_from};
use super::python::random::Random;
use super::python::time_text::strftime;
use super::python::{dates, markup};

type Global = fn(Args) -> Result<Value>;

/// Each with the name of its type, which for a class is that of its instances.
const FUNCTIONS: &[(&str, &str, Global)] = &[
    ("lookup", "function", |args| lookups::call(args, false)),
    ("query", "function", |args| lookups::call(args, true)),
    ("q", "function", |args| lookups::call(args, true)),
    ("range", "range", range),
    ("dict", "dict", new_dict),
    ("namespace", "Namespace", namespace),
    ("now", "function", now),
    ("undef", "function", undef),
    ("cycler", "Cycler", cycler),
    ("joiner", "Joiner", joiner),
    ("lipsum", "function", lipsum),
];

fn new_dict(args: Args) -> Result<Value> {
    for source in &args.positional {
        match source.as_dict() {
            Some(mapping) => drop(mapping.given_entries()?),
            None => source.members()?.iter().try_for_each(|pair| pair.members().map(drop))?,
        }
    }
    Ok(dict(entries_from(args.usable()?)?))
}

pub fn global(name: &str) -> Option<Value> {
    let function =
        FUNCTIONS.iter().find(|(own, ..)| *own == name).map(|(_, kind, body)| Function::of_type(kind, name, *body));
    let found = function.or_else(|| (name == "omit").then(|| Value::from_object(Sentinel::Omit)));
    found.inspect(|_| reuse::note_call(name))
}

/// What a misspelt name may have meant. `q` would be near every name of one letter.
pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    FUNCTIONS.iter().map(|(name, ..)| *name).filter(|name| name.len() > 1).chain(["omit", "hostvars"])
}

fn range(args: Args) -> Result<Value> {
    let bound = |bound: &Value| i64::try_from(bound.integer()?).map_err(fault);
    let (start, stop, step) = match args.rest()?.iter().map(bound).collect::<Result<Vec<_>>>()?[..] {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] if step != 0 => (start, stop, step),
        _ => fail!("it takes one to three integers, and the step must not be 0"),
    };
    Ok(List::of(Flavor::Range { start, stop, step }, Vec::new()))
}

fn namespace(args: Args) -> Result<Value> {
    let attributes = entries_from(args.usable()?)?.into_iter().map(|(name, value)| Ok((name.text()?, value)));
    Ok(minijinja::functions::namespace(Some(Value::from(attributes.collect::<Result<Kwargs>>()?).into()))?)
}

fn now(args: Args) -> Result<Value> {
    let [utc, format] = args.usable()?.bind(["utc", "fmt"])?;
    let time =
        if utc.flag() { dates::utc_without_zone(Timestamp::now()) } else { dates::time_at(Timestamp::now(), None) };
    Ok(match format.flag() {
        true => strftime(&format.string()?, &time)?.into(),
        false => Value::from_object(time),
    })
}

fn undef(args: Args) -> Result<Value> {
    let [hint] = args.bind(["hint"])?;
    Err(Fault::undefined(hint.string_or("a mandatory variable has not been overridden")?))
}

fn joiner(args: Args) -> Result<Value> {
    let [separator] = args.bind(["sep"])?;
    let (separator, calls) = (separator.or(", "), AtomicUsize::new(0));
    Ok(Function::of_type("Joiner", "joiner", move |args| {
        args.none(if calls.fetch_add(1, Ordering::Relaxed) == 0 { "".into() } else { separator.clone() })
    }))
}

fn lipsum(args: Args) -> Result<Value> {
    const WORDS: &str = "lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor incididunt ut \
        labore et dolore magna aliqua enim ad minim veniam quis nostrud exercitation ullamco laboris nisi aliquip";
    const SENTENCE: usize = 12;
    let [count, html, fewest, most] = args.bind(["n", "html", "min", "max"])?;
    let (fewest, most) = (bounded(fewest.integer_or(20)?)?, bounded(most.integer_or(100)?)?);
    let (words, mut random) = (Vec::from_iter(WORDS.split(' ')), Random::new(None)?);
    let mut paragraph = || {
        let length = fewest + random.index(most.saturating_sub(fewest))?;
        let chosen = (0..length).map(|_| Ok(words[random.index(words.len())?])).collect::<Result<Vec<_>>>()?;
        let sentences = chosen.chunks(SENTENCE).map(|words| words.join(" "));
        let text =
            Vec::from_iter(sentences.map(|text| format!("{}{}.", text[..1].to_uppercase(), &text[1..]))).join(" ");
        Ok(if html.flag_or(true) { format!("<p>{text}</p>") } else { text })
    };
    let count = bounded(count.integer_or(5)?)?;
    bounded(count as i128 * most as i128)?;
    let paragraphs = (0..count).map(|_| paragraph()).collect::<Result<Vec<_>>>()?;
    Ok(if html.flag_or(true) { markup::mark(paragraphs.join("\n").into()) } else { paragraphs.join("\n\n").into() })
}

fn cycler(args: Args) -> Result<Value> {
    let items = args.rest()?;
    if items.is_empty() {
        fail!("it needs at least one item");
    }
    Ok(Value::from_object(Cycler { items, position: AtomicUsize::new(0) }))
}

#[derive(Debug)]
pub struct Cycler {
    items: Vec<Value>,
    position: AtomicUsize,
}

impl Cycler {
    fn advance(&self, steps: usize) -> Value {
        self.items[self.position.fetch_add(steps, Ordering::Relaxed) % self.items.len()].clone()
    }
}

impl Object for Cycler {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let this = self.clone();
        Some(match key.as_str()? {
            "current" => self.advance(0),
            "next" => Function::of_type("method", "next", move |args| args.none(this.advance(1))),
            "reset" => Function::of_type("method", "reset", move |args| {
                this.position.store(0, Ordering::Relaxed);
                args.none(())
            }),
            _ => return None,
        })
    }
}
