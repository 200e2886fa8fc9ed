//! Callable values, and the methods of lists and dictionaries.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};

use super::hand_over::call_method;
use super::{access, compare, dates, encodings, markup, sets, strings};
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{Clock, Dict, Entries, Flavor, List, Python, Value, View, dict, int, list, tuple};

pub type Method<T> = fn(&T, Args) -> Result<Value>;

const BUILT_IN: &str = "builtin_function_or_method";

/// A global function, or a method with its receiver.
pub struct Function {
    name: String,
    pub type_name: &'static str,
    body: Box<dyn Fn(Args) -> Result<Value> + Send + Sync>,
}

impl Function {
    pub fn value(name: &str, body: impl Fn(Args) -> Result<Value> + Send + Sync + 'static) -> Value {
        Self::of_type(BUILT_IN, name, body)
    }

    pub fn of_type(
        type_name: &'static str,
        name: &str,
        body: impl Fn(Args) -> Result<Value> + Send + Sync + 'static,
    ) -> Value {
        Value::from_object(Self { name: name.to_owned(), type_name, body: Box::new(body) })
    }

    pub fn call(&self, args: Args) -> Result<Value> {
        (self.body)(args).or_else(|fault| fault.leave("function", &self.name))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<built-in method {}>", self.name)
    }
}

impl Object for Function {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// A method of one of minijinja's own objects, such as `loop.cycle`.
#[derive(Debug)]
pub struct Bound {
    pub receiver: Value,
    pub name: String,
}

impl Object for Bound {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// The rare methods of each type, which are left to Python. None of them changes its receiver.
const IN_PYTHON: &[(&str, &str)] = &[
    ("int", "as_integer_ratio bit_count conjugate from_bytes is_integer to_bytes"),
    ("float", "as_integer_ratio conjugate fromhex hex"),
    ("date", "ctime fromisocalendar fromisoformat fromordinal toordinal"),
    ("datetime", "ctime fromisocalendar fromisoformat fromordinal toordinal"),
    (
        "bytes",
        "capitalize center count endswith expandtabs find fromhex index isalnum isalpha isascii isdigit islower \
        isspace istitle isupper join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind \
        rindex rjust rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill",
    ),
];

pub fn method(value: &Value, name: &str) -> Option<Value> {
    native_method(value, name).or_else(|| {
        let (_, names) = IN_PYTHON.iter().find(|(kind, _)| *kind == value.type_name())?;
        let (name, receiver) = (names.split(' ').find(|own| *own == name)?, value.clone());
        Some(Function::value(name, move |args| call_method(&receiver, name, args.usable()?)))
    })
}

/// Jinja has no operators for these, so Ansible lets a template call the methods.
fn bitwise(name: &str) -> Option<fn(i128, i128) -> Option<i128>> {
    Some(match name {
        "__and__" => |left, right| Some(left & right),
        "__or__" => |left, right| Some(left | right),
        "__xor__" => |left, right| Some(left ^ right),
        "__lshift__" => |left, by| left.checked_mul(2_i128.checked_pow(by.try_into().ok()?)?),
        "__rshift__" => |left, by| (by >= 0).then(|| left >> by.min(127)),
        _ => return None,
    })
}

/// The lists and dictionaries of Ansible's variables have some methods of their own.
fn type_of_method(receiver: &Value, name: &str) -> &'static str {
    let own = match receiver.view() {
        View::List(list) if list.flavor == Flavor::List && !list.is_literal => "copy index pop remove sort",
        View::Dict(dict) if !dict.is_literal => "copy get items pop popitem setdefault values",
        _ => "",
    };
    if own.split(' ').any(|own| own == name) { "method" } else { BUILT_IN }
}

fn native_method(value: &Value, name: &str) -> Option<Value> {
    macro_rules! bind {
        ($method:expr, $kind:ident) => {
            bind!($method, $kind, receiver, receiver)
        };
        ($method:expr, $kind:ident, $contents:pat, $receiver:ident) => {{
            let (method, receiver) = ($method?, value.clone());
            Some(Function::of_type(type_of_method(value, name), name, move |args| match receiver.view() {
                View::$kind($contents) => method($receiver, args.usable()?),
                _ => Err(receiver.mismatch(stringify!($kind))),
            }))
        }};
    }
    match value.view() {
        View::Str(_) if value.is_safe() => markup::method(value, name),
        View::Str(_) => bind!(strings::method(name), Str),
        View::List(list) if list.flavor == Flavor::List => bind!(sequence_method(name).or(list_method(name)), List),
        View::List(list) if list.is_set() => bind!(sets::method(name), List),
        View::List(_) => bind!(sequence_method(name), List),
        View::Dict(dict) if dict.type_name() == "dict" => bind!(mapping_method(name).or(dict_method(name)), Dict),
        View::Dict(_) => bind!(mapping_method(name), Dict),
        View::Date(date) => bind!(dates::date_method(date, name), Date),
        View::Clock(_) => bind!(dates::clock_method(name), Clock, Clock(time), time),
        View::Zone(_) => bind!(dates::zone_method(name), Zone),
        View::Bytes(_) => bind!(bytes_method(name), Bytes),
        View::Interval(interval) if name == "total_seconds" => {
            Some(Function::value(name, move |args| args.none(interval.0.as_secs_f64())))
        }
        View::Float(number) if name == "is_integer" => {
            Some(Function::value(name, move |args| args.none(number.fract() == 0.0)))
        }
        View::Int(_) | View::Bool(_) if let Some(operate) = bitwise(name) => {
            let own = value.clone();
            Some(Function::value(name, move |args| {
                let other = args.usable()?.one("value")?;
                let bits =
                    operate(own.integer()?, other.integer()?).ok_or_else(|| Fault::new("the shift is out of range"))?;
                let are_flags = matches!((own.view(), other.view()), (View::Bool(_), View::Bool(_)));
                Ok(if are_flags && bits <= 1 { (bits == 1).into() } else { int(bits) })
            }))
        }
        View::Other if name == "fromkeys" && value.downcast_object_ref::<Function>()?.name == "dict" => {
            native_method(&dict(Entries::new()), name)
        }
        View::Int(number) if name == "bit_length" => {
            Some(Function::value(name, move |args| args.none(128 - number.unsigned_abs().leading_zeros())))
        }
        _ => None,
    }
}

fn bytes_method(name: &str) -> Option<Method<[u8]>> {
    Some(match name {
        "decode" => encodings::decode_method,
        "hex" => |bytes, args| match args.positional.len() + args.named.len() {
            0 => Ok(hex::encode(bytes).into()),
            _ => call_method(&Value::from_bytes(bytes.to_vec()), "hex", args),
        },
        _ => return None,
    })
}

fn sequence_method(name: &str) -> Option<Method<List>> {
    Some(match name {
        "index" => |this, args| {
            let [wanted, start, stop] = args.bind(["value", "start", "stop"])?;
            this.lazy_items()?.iter().filter(|_| this.is_stored).try_for_each(|item| item.usable().map(drop))?;
            let searched = access::positions(this.len(), start.optional_integer()?, stop.optional_integer()?, 1)?;
            Ok(index_of(this, &wanted.required()?, searched)?.into())
        },
        "count" => |this, args| {
            let wanted = args.one("value")?;
            let matches = this.lazy_items()?.into_iter().map(|item| compare::equal(&item, &wanted).map(usize::from));
            Ok(matches.sum::<Result<usize>>()?.into())
        },
        _ => return None,
    })
}

fn index_of(this: &List, wanted: &Value, searched: impl Iterator<Item = usize>) -> Result<usize> {
    let items = this.lazy_items()?;
    for index in searched {
        if compare::equal(&items[index], wanted)? {
            return Ok(index);
        }
    }
    fail!("{} is not in the list", wanted.quoted()?)
}

fn list_method(name: &str) -> Option<Method<List>> {
    Some(match name {
        "append" => |this, args| {
            let item = args.one("object")?;
            this.change(|items| items.push(item)).map(Value::from)
        },
        "extend" => |this, args| {
            let more = args.one("iterable")?.lazy_items()?;
            crate::template::fault::bounded((this.len() + more.len()) as i128)?;
            this.change(|items| items.extend(more)).map(Value::from)
        },
        "insert" => |this, args| {
            let [index, item] = args.bind(["index", "object"])?;
            let (index, item, length) = (index.integer()?, item.required()?, this.len() as i128);
            let index = if index < 0 { index + length } else { index }.clamp(0, length);
            this.change(|items| items.insert(index as usize, item)).map(Value::from)
        },
        "pop" => |this, args| {
            let [index] = args.bind(["index"])?;
            let (index, length) = (index.integer_or(-1)?, this.len() as i128);
            if !(-length..length).contains(&index) {
                fail!("the index {index} is out of range");
            }
            this.change(|items| items.remove(index.rem_euclid(length) as usize))
        },
        "remove" => |this, args| {
            let index = index_of(this, &args.one("value")?, 0..this.len())?;
            this.change(|items| drop(items.remove(index))).map(Value::from)
        },
        "sort" => |this, mut args| {
            let reverse = args.take("reverse").flag();
            let pairs = this.lazy_items()?.into_iter().map(|item| (item.clone(), item)).collect();
            let sorted = compare::sort(pairs, reverse)?.into_iter().map(|(_, item)| item).collect();
            args.none(this.change(|items| *items = sorted)?)
        },
        "reverse" => |this, args| args.none(this.change(|items| items.reverse())?),
        "clear" => |this, args| args.none(this.change(Vec::clear)?),
        "copy" => |this, args| args.none(this.copy()?),
        _ => return None,
    })
}

fn mapping_method(name: &str) -> Option<Method<Dict>> {
    Some(match name {
        "get" => |this, args| {
            let [key, default] = args.bind(["key", "default"])?;
            let key = key.required()?;
            match this.get(&key)? {
                // In Ansible, the default never applies to a host.
                None if this.type_name() == "HostVars" => access::no_host(&key)?.defer(),
                found => Ok(found.unwrap_or_else(|| default.or(()))),
            }
        },
        "keys" => |this, args| args.none(list(this.keys())),
        "values" => |this, args| args.none(list(this.own_entries()?.into_values())),
        "items" => |this, args| args.none(pairs(this.own_entries()?)),
        _ => return None,
    })
}

fn dict_method(name: &str) -> Option<Method<Dict>> {
    Some(match name {
        "update" => |this, args| {
            let more = entries_from(args)?;
            this.change(|entries| entries.extend(more)).map(Value::from)
        },
        "pop" => |this, args| {
            let [key, default] = args.bind(["key", "default"])?;
            let key = Dict::key(&key.required()?)?;
            match this.change(|entries| entries.shift_remove(&key))?.or(default.value) {
                Some(value) => Ok(value),
                None => fail!("there is no key {}", key.quoted()?),
            }
        },
        "popitem" => |this, args| {
            let (key, value) = this.change(Entries::pop)?.ok_or_else(|| Fault::new("the dictionary is empty"))?;
            args.none(tuple([key, value]))
        },
        "setdefault" => |this, args| {
            let [key, default] = args.bind(["key", "default"])?;
            let key = Dict::key(&key.required()?)?;
            this.change(|entries| entries.entry(key).or_insert_with(|| default.or(())).clone())
        },
        "fromkeys" => |_, args| {
            let [keys, value] = args.bind(["iterable", "value"])?;
            let (keys, value) = (keys.required()?.items()?, value.or(()));
            Ok(dict(keys.iter().map(|key| Ok((Dict::key(key)?, &value))).collect::<Result<Vec<_>>>()?))
        },
        "clear" => |this, args| args.none(this.change(Entries::clear)?),
        "copy" => |this, args| args.none(this.copy()?),
        _ => return None,
    })
}

pub fn pairs(entries: impl IntoIterator<Item = (Value, Value)>) -> Value {
    list(entries.into_iter().map(|(key, value)| tuple([key, value])))
}

/// The arguments of `dict()` and `update()`: a mapping or a list of pairs, then names.
pub fn entries_from(mut args: Args) -> Result<Entries> {
    let named = std::mem::take(&mut args.named);
    let [source] = args.bind(["iterable"])?;
    let mut entries = Entries::new();
    match &source.value {
        Some(source) if let Some(mapping) = source.as_dict() => entries = mapping.lazy_entries()?,
        Some(source) => {
            for pair in source.lazy_items()? {
                let [key, value] = &pair.lazy_items()?[..] else { fail!("{} is not a pair", pair.quoted()?) };
                entries.insert(Dict::key(key)?, value.clone());
            }
        }
        None => {}
    }
    entries.extend(named.into_iter().map(|(name, value)| (name.into(), value)));
    Ok(entries)
}
