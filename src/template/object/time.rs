//! Python's `date`, `datetime` and `timedelta`.

use std::fmt;
use std::sync::Arc;

use jiff::fmt::strtime::{self, BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};
use minijinja::value::{Object, ObjectRepr};

use super::{Python, Value};
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fault};
use crate::template::file::wall_clock;
use crate::template::machine::reuse;
use crate::template::python::methods::Method;
use crate::value::Date;

const DAY: i64 = 86_400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval(pub SignedDuration);

impl Interval {
    pub fn seconds(self) -> f64 {
        self.0.as_secs_f64()
    }

    /// Days, seconds and microseconds, of which only the days can be negative.
    fn parts(self) -> [i64; 3] {
        let seconds = self.0.as_micros().div_euclid(1_000_000) as i64;
        [seconds.div_euclid(DAY), seconds.rem_euclid(DAY), self.0.as_micros().rem_euclid(1_000_000) as i64]
    }

    pub fn attribute(self, name: &str) -> Option<Value> {
        let mut parts = ["days", "seconds", "microseconds"].into_iter().zip(self.parts());
        parts.find(|(known, _)| *known == name).map(|(_, part)| part.into())
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [days, seconds, micros] = self.parts();
        if days != 0 {
            write!(out, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
        }
        write!(out, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        if micros == 0 { Ok(()) } else { write!(out, ".{micros:06}") }
    }
}

impl Object for Interval {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.0.is_zero()
    }
}

impl Object for Date {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// A time without a zone is the controller's local time.
pub fn instant(date: &Date) -> Result<Zoned> {
    date.civil().to_zoned(date.offset.map_or_else(TimeZone::system, TimeZone::fixed)).map_err(fault)
}

pub fn strftime(format: &str, time: &Zoned) -> Result<String> {
    // Python's `%f` is always six digits.
    let format = format.split("%%").map(|part| part.replace("%f", "%6f")).collect::<Vec<_>>().join("%%");
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    BrokenDownTime::from(time).to_string_with_config(&config, format).map_err(fault)
}

pub fn date_attribute(date: &Date, name: &str) -> Option<Value> {
    Some(match name {
        "year" => date.day.year().into(),
        "month" => date.day.month().into(),
        "day" => date.day.day().into(),
        "hour" => date.time?.hour().into(),
        "minute" => date.time?.minute().into(),
        "second" => date.time?.second().into(),
        "microsecond" => (date.time?.subsec_nanosecond() / 1000).into(),
        _ => return None,
    })
}

pub fn date_method(name: &str) -> Option<Method<Date>> {
    Some(match name {
        "strftime" => |date, args| {
            let [format] = args.bind(["format"])?;
            let format = format.string()?;
            let zoneless = if date.offset.is_none() { format.replace("%z", "").replace("%Z", "") } else { format };
            Ok(strftime(&zoneless, &instant(date)?)?.into())
        },
        "isoformat" => iso_format,
        "strptime" => |_, args| {
            let [text, format] = args.bind(["date_string", "format"])?;
            parse_time(&text.string()?, &format.string()?)
        },
        "now" | "today" => |date, args| args.none(like(date, &now())),
        "utcnow" => |date, args| args.none(like(date, &now().with_time_zone(TimeZone::UTC))),
        "fromtimestamp" => |date, args| Ok(like(date, &timestamp(args)?.to_zoned(TimeZone::system()))),
        "utcfromtimestamp" => |date, args| Ok(like(date, &timestamp(args)?.to_zoned(TimeZone::UTC))),
        "astimezone" => |date, args| {
            let local = instant(date)?.with_time_zone(TimeZone::system());
            args.none(Value::from_object(Date { offset: Some(local.offset()), ..wall_clock(&local) }))
        },
        "timestamp" => |date, args| args.none(instant(date)?.timestamp().as_microsecond() as f64 / 1e6),
        "date" => |date, args| args.none(Value::from_object(Date { time: None, offset: None, ..*date })),
        "weekday" => |date, args| args.none(date.day.weekday().to_monday_zero_offset()),
        "isoweekday" => |date, args| args.none(date.day.weekday().to_monday_one_offset()),
        "isocalendar" => |date, args| {
            let week = date.day.iso_week_date();
            args.none(super::tuple([week.year(), week.week().into(), week.weekday().to_monday_one_offset().into()]))
        },
        "replace" => replace,
        _ => return None,
    })
}

fn now() -> Zoned {
    reuse::note_unsteady();
    Zoned::now()
}

/// A date or a time without a zone, whichever `model` is.
fn like(model: &Date, time: &Zoned) -> Value {
    let full = wall_clock(time);
    Value::from_object(Date { time: model.time.and(full.time), ..full })
}

fn timestamp(args: Args) -> Result<Timestamp> {
    Timestamp::from_microsecond((args.one("timestamp")?.number()? * 1e6).round() as i64).map_err(fault)
}

fn iso_format(date: &Date, args: Args) -> Result<Value> {
    const PRECISIONS: [&str; 6] = ["auto", "hours", "minutes", "seconds", "milliseconds", "microseconds"];
    let [separator, precision] = args.bind(["sep", "timespec"])?;
    let (separator, precision) = (separator.string_or("T")?, precision.choice(&PRECISIONS)?);
    let mut text = date.iso(&separator);
    if let (Some(time), Some((_, length))) =
        (date.time, PRECISIONS[1..].iter().zip([2, 5, 8, 12, 15]).find(|(name, _)| **name == precision))
    {
        let (start, end) =
            (date.day.to_string().len() + separator.len(), Date { offset: None, ..*date }.iso(&separator).len());
        text.replace_range(start..end, &format!("{time:.6}")[..length]);
    }
    Ok(text.into())
}

pub fn parse_time(text: &str, format: &str) -> Result<Value> {
    // Python is looser about zones: `%z` takes `Z` and `+01:00`, and `%Z` a name that it then ignores.
    let zone_name = ["UTC", "GMT"].into_iter().find(|name| text.contains(name)).unwrap_or("UTC");
    let parse = |offset| strtime::parse(format.replace("%Z", zone_name).replace("%z", offset), text);
    let time = parse("%z").or_else(|_| parse("%:z")).or_else(|_| parse("Z"));
    let mut time = time.map_err(|_| Fault::new(format!("'{text}' does not match the format '{format}'")))?;
    time.set_weekday(None);
    time.set_year(time.year().or(Some(1900))).map_err(fault)?;
    if time.day_of_year().is_none() {
        time.set_month(time.month().or(Some(1))).and_then(|()| time.set_day(time.day().or(Some(1)))).map_err(fault)?;
    }
    let civil = time.to_datetime().map_err(fault)?;
    let offset = time.offset().or(format.contains("%z").then_some(jiff::tz::Offset::UTC));
    Ok(Value::from_object(Date { day: civil.date(), time: Some(civil.time()), offset }))
}

fn replace(date: &Date, mut args: Args) -> Result<Value> {
    let offset = match args.take("tzinfo").value {
        Some(zone) if zone.is_none() => None,
        Some(zone) => return Err(zone.mismatch("None for 'tzinfo'")),
        None => date.offset,
    };
    let names = ["year", "month", "day", "hour", "minute", "second", "microsecond"];
    let mut fields = [0; 7];
    for ((field, given), name) in fields.iter_mut().zip(args.bind(names)?).zip(names) {
        *field = given.integer_or(date_attribute(date, name).and_then(|old| old.as_i64()).unwrap_or(0).into())?;
    }
    let [year, month, day, hour, minute, second, micros] = fields;
    let text = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}");
    let civil: jiff::civil::DateTime = text.parse().map_err(fault)?;
    Ok(Value::from_object(Date { day: civil.date(), time: date.time.map(|_| civil.time()), offset }))
}
