//! The `password` lookup: a random password, kept in a file so that later runs get the same one.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use parking_lot::Mutex;

use super::{option, with_options_from};
use crate::files;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, bounded, fail};
use crate::template::file;
use crate::template::filters::Crypt;
use crate::template::object::{Data, Python, Value};
use crate::template::python::random::Random;
use crate::yaml::key_value;

const NOWHERE: &str = "/dev/null";

/// Hosts ask at the same time, and must all get the password that the first one stores.
static STORE: Mutex<()> = Mutex::new(());

pub fn password(args: Args) -> Result<Vec<Value>> {
    with_options_from(path_and_options, args, |name, mut options| {
        let path = file::playbook_dir(options.scope).join(files::expand_home(name));
        let length = bounded(option(&mut options, "length", Data::to_int)?.unwrap_or(20).into())?;
        let [characters, scheme, ident, seed] = options.bind(["chars", "encrypt", "ident", "seed"])?;
        let scheme = scheme.optional_string()?.map(|name| Crypt::named(&name)).transpose()?;

        let guard = STORE.lock();
        let stored = (name != NOWHERE && path.exists()).then(|| fs_err::read_to_string(&path)).transpose()?;
        let mut record = match &stored {
            Some(text) => Record::parse(text.trim_end()),
            None => Record::parse(&Random::new(seed.given())?.text(&alphabet(characters.given())?, length)?),
        };
        if let Some(scheme) = scheme {
            record.salt = Some(record.salt.map_or_else(|| scheme.new_salt(None), Ok)?);
            let usual = (scheme == Crypt::Bcrypt).then(|| "2b".to_owned());
            record.ident = record.ident.or(ident.optional_string()?).or(usual);
        }
        if name != NOWHERE && stored.is_none_or(|text| text.trim_end() != record.line()) {
            write(&path, &record.line())?;
        }
        drop(guard);

        Ok(vec![Value::from(match scheme.zip(record.salt) {
            Some((scheme, salt)) => scheme.hash(&record.password, &salt, None, record.ident.as_deref())?,
            None => record.password,
        })])
    })
}

/// The first word is always part of the path, and may hold a `=`.
fn path_and_options(term: &str) -> Result<(String, Vec<(String, String)>)> {
    let (first, rest) = term.split_once(' ').unwrap_or((term, ""));
    let parsed = key_value::parse(rest, false)?;
    let path = parsed.free_form.map_or_else(|| first.to_owned(), |more| format!("{first} {more}"));
    if !term.starts_with(&path) {
        fail!("a word after the options is not of the form name=value");
    }
    Ok((path, Vec::from_iter(parsed.pairs)))
}

/// The file's one line: `PASSWORD salt=SALT ident=IDENT`.
struct Record {
    password: String,
    salt: Option<String>,
    ident: Option<String>,
}

impl Record {
    fn parse(line: &str) -> Self {
        let cut = |text: &str, marker| match text.rsplit_once(marker) {
            Some((rest, value)) => (rest.to_owned(), Some(value.to_owned())),
            None => (text.to_owned(), None),
        };
        let (rest, ident) = cut(line, " ident=");
        let (password, salt) = cut(&rest, " salt=");
        Self { password, salt, ident }
    }

    fn line(&self) -> String {
        let field = |name, value: &Option<String>| value.as_ref().map(|it| format!(" {name}={it}")).unwrap_or_default();
        [self.password.clone(), field("salt", &self.salt), field("ident", &self.ident)].concat()
    }
}

/// Each part is the name of a set or stands for its own characters. In text, `,,` is a comma.
fn alphabet(characters: Option<&Value>) -> Result<String> {
    let parts: Vec<String> = match characters {
        None => ["ascii_letters", "digits", ".,:-_"].map(String::from).into(),
        Some(text) if let Some(text) = text.as_str() => {
            text.contains(",,").then_some(",").into_iter().chain(text.split(',')).map(String::from).collect()
        }
        Some(parts) => parts.items()?.iter().map(Python::text).collect::<Result<_>>()?,
    };
    Ok(parts.iter().map(|part| characters_of(part)).collect::<String>().replace(['"', '\''], ""))
}

/// The sets have the names of Python's `string` module.
fn characters_of(part: &str) -> String {
    match part {
        "ascii_letters" => ["ascii_lowercase", "ascii_uppercase"].map(characters_of).concat(),
        "ascii_lowercase" => ('a'..='z').collect(),
        "ascii_uppercase" => ('A'..='Z').collect(),
        "digits" => ('0'..='9').collect(),
        "hexdigits" => "0123456789abcdefABCDEF".into(),
        "octdigits" => ('0'..='7').collect(),
        "punctuation" => ('!'..='~').filter(char::is_ascii_punctuation).collect(),
        "whitespace" => " \t\n\r\x0b\x0c".into(),
        "printable" => ["digits", "ascii_letters", "punctuation", "whitespace"].map(characters_of).concat(),
        own => own.into(),
    }
}

/// Private from the start, and whole or absent.
fn write(path: &Path, line: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let attempt = || {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{line}")?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    attempt().map_err(|error| Fault::new(format!("cannot write {}: {error}", path.display())))
}
