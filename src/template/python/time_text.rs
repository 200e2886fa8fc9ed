//! `strftime` and `strptime`.

use std::collections::HashMap;
use std::str::FromStr;

use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::Offset;
use jiff::{Timestamp, civil};

use super::cursor::Cursor;
use super::dates::{moment, since_epoch, time_at};
use super::regex::{RegexFlags, python_regex};
use crate::template::fault::{Fault, Result, fail, fault};
use crate::template::object::Value;
use crate::value::{Date, Zone};

pub fn strftime(format: &str, date: &Date) -> Result<String> {
    let of_zone = |show: fn(Zone) -> String| date.zone.map(show).unwrap_or_default();
    let (mut input, mut known) = (Cursor::new(format), String::new());
    loop {
        known.push_str(input.take_while(|next| next != '%'));
        if !input.eat("%") {
            break;
        }
        let flags = input.take_while(|next| "-_^#:.".contains(next) || next.is_ascii_digit());
        let modifier = input.take_at_most(1, |next| "EO".contains(next));
        known.push_str(&match (flags, input.take_at_most(1, |_| true)) {
            (_, letter) if !takes_modifier(letter, modifier) => format!("%%{flags}{modifier}{letter}"),
            // Python fills these in itself.
            ("", "f") => "%6f".into(),
            ("", "Z") => of_zone(Zone::name),
            ("", "z") => of_zone(|zone| zone.digits("")),
            (":", "z") => of_zone(|zone| zone.digits(":")),
            // The C library takes every time to be local, and lacks some of jiff's directives.
            ("", "s") => since_epoch(&Date { zone: None, ..*date }).as_secs().to_string(),
            (_, letter @ ("f" | "N" | "q" | "Q")) => format!("%%{flags}{letter}"),
            (_, letter) => format!("%{flags}{letter}"),
        });
    }
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    BrokenDownTime::from(date.civil()).to_string_with_config(&config, known).map_err(fault)
}

/// `E` and `O` ask for a locale's own eras and digits, so they change nothing where they are allowed.
fn takes_modifier(letter: &str, modifier: &str) -> bool {
    match modifier {
        "" => true,
        _ if letter.is_empty() => false,
        "E" => "cnprstuxyzCPRTXYZ%".contains(letter),
        _ => "bdeghjklmnprstuwyzBCGHIMPRSTUVWZ%".contains(letter),
    }
}

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const SHORTHANDS: [(&str, &str); 7] = [
    ("%c", "%a %b %d %H:%M:%S %Y"),
    ("%x", "%m/%d/%y"),
    ("%D", "%m/%d/%y"),
    ("%F", "%Y-%m-%d"),
    ("%X", "%H:%M:%S"),
    ("%T", "%H:%M:%S"),
    ("%R", "%H:%M"),
];

/// What each directive of a format has matched, in lower case.
struct Fields(HashMap<char, String>);

pub fn parse_time(text: &str, format: &str) -> Result<Value> {
    let expand = |part: &str| SHORTHANDS.iter().fold(part.to_owned(), |part, (short, long)| part.replace(short, long));
    let (pattern, directives) = pattern_for(&Vec::from_iter(format.split("%%").map(expand)).join("%%"))?;
    let Some(found) = python_regex(&pattern, RegexFlags::default())?.search(text)? else {
        fail!("'{text}' does not match the format '{format}'");
    };
    let matched = (1..found.len()).map(|group| found.get(group).map_or("", |it| it.as_str()).trim().to_lowercase());
    let fields = Fields(directives.into_iter().zip(matched).collect());
    Ok(Value::from_object(fields.date().map_err(|error| Fault::new(format!("'{text}' is not a time: {error}")))?))
}

/// A regex with one group for each directive.
fn pattern_for(format: &str) -> Result<(String, Vec<char>)> {
    let names =
        |all: &str, length: usize| Vec::from_iter(all.split(' ').map(|name| format!("{name:.length$}"))).join("|");
    let (mut input, mut pattern, mut directives) = (Cursor::new(format), String::new(), Vec::new());
    while let Some(character) = input.next() {
        if character.is_whitespace() {
            input.take_while(char::is_whitespace);
            pattern.push_str(r"\s+");
        } else if character != '%' || input.eat("%") {
            pattern.extend(character.is_ascii_punctuation().then_some('\\').into_iter().chain([character]));
        } else {
            let directive = input.next().unwrap_or('%');
            let group = match directive {
                'Y' | 'G' => "[0-9]{4}".into(),
                'y' => "[0-9]{2}".into(),
                'm' | 'I' => "1[0-2]|0?[1-9]".into(),
                'd' | 'e' => "3[01]|[12][0-9]|[0 ]?[1-9]".into(),
                'j' => "[0-9]{1,3}".into(),
                'H' => "2[0-3]|[01]?[0-9]".into(),
                'M' | 'S' | 'U' | 'W' | 'V' => "[0-5]?[0-9]".into(),
                'f' => "[0-9]{1,6}".into(),
                'w' => "[0-6]".into(),
                'u' => "[1-7]".into(),
                'p' => "am|pm".into(),
                'a' | 'A' => names(WEEKDAYS, if directive == 'a' { 3 } else { 9 }),
                'b' | 'B' => names(MONTHS, if directive == 'b' { 3 } else { 9 }),
                'z' => "z|[+-][0-9]{2}:?[0-5][0-9](?::?[0-5][0-9])?".into(),
                'Z' => format!("utc|gmt|{}", local_zone_names()?.join("|").replace('+', r"\+")),
                _ => fail!("'%{directive}' is not a directive for reading a time"),
            };
            pattern.extend(["(", &group, ")"]);
            directives.push(directive);
        }
    }
    Ok((format!(r"(?i)\A{pattern}\Z"), directives))
}

/// In winter and in summer.
fn local_zone_names() -> Result<Vec<String>> {
    let year = time_at(Timestamp::now(), None).day.year();
    let name = |month| Ok(Zone::local(moment(&civil::date(year, month, 1).into())?).name());
    [1, 7].into_iter().map(name).collect()
}

impl Fields {
    fn number<T: FromStr>(&self, directive: char) -> Option<T> {
        self.0.get(&directive)?.parse().ok()
    }

    /// From 1.
    fn position(&self, directives: [char; 2], names: &str) -> Option<i8> {
        let given = directives.iter().find_map(|directive| self.0.get(directive))?;
        names.split(' ').zip(1..).find(|(name, _)| name.starts_with(given)).map(|(_, position)| position)
    }

    fn date(&self) -> Result<Date, jiff::Error> {
        let afternoon = if self.0.get(&'p').is_some_and(|half| half == "pm") { 12 } else { 0 };
        let hour = self.number::<i8>('I').map(|hour| hour % 12 + afternoon).or(self.number('H'));
        let nanos = self.0.get(&'f').and_then(|digits| format!("{digits:0<9}").parse().ok());
        let [hour, minute, second] = [hour, self.number('M'), self.number('S')].map(Option::unwrap_or_default);
        let time = civil::Time::new(hour, minute, second, nanos.unwrap_or(0))?;
        let zone = self.0.get(&'z').map(|zone| {
            let digits = format!("{:0<6}", zone[1..].replace(':', "")).parse().unwrap_or(0);
            let seconds = digits / 10_000 * 3600 + digits / 100 % 100 * 60 + digits % 100;
            Offset::from_seconds(if zone.starts_with('-') { -seconds } else { seconds }).map(Zone::from)
        });
        Ok(Date { day: self.day()?, time: Some(time), zone: zone.transpose()?, fold: false })
    }

    fn day(&self) -> Result<civil::Date, jiff::Error> {
        let short_year = self.number::<i16>('y').map(|year| year + if year < 69 { 2000 } else { 1900 });
        let weekday = self.position(['a', 'A'], WEEKDAYS).or(self.number('u')).or(self.number('w'));
        let mut day = BrokenDownTime::default();
        day.set_year(self.number('Y').or(short_year).or(Some(1900)))?;
        day.set_day_of_year(self.number('j'))?;
        // A weekday counts only with a week, and a week only with a weekday.
        if let Some(weekday) = weekday.filter(|_| ['U', 'W', 'V'].iter().any(|week| self.0.contains_key(week))) {
            day.set_weekday(Some(civil::Weekday::from_sunday_zero_offset(weekday % 7)?));
            day.set_iso_week_year(self.number('G'))?;
            day.set_iso_week(self.number('V'))?;
            day.set_sunday_based_week(self.number('U'))?;
            day.set_monday_based_week(self.number('W'))?;
        } else if day.day_of_year().is_none() {
            day.set_month(self.position(['b', 'B'], MONTHS).or(self.number('m')).or(Some(1)))?;
            day.set_day(self.number('d').or(self.number('e')).or(Some(1)))?;
        }
        day.to_date()
    }
}
