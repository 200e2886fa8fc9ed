//! The attributes and methods of Python's `date`, `datetime`, `time` and `timezone`.

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, civil};

use super::methods::Method;
use super::time_text::{parse_time, strftime};
use crate::template::arguments::{Arg, Args};
use crate::template::fault::{Result, fail, fault};
use crate::template::machine::reuse;
use crate::template::object::{Clock, Flavor, List, Python, Record, Value, View};
use crate::value::{Date, Interval, Zone};

const DAY_FIELDS: [&str; 3] = ["year", "month", "day"];
const CLOCK_FIELDS: [&str; 4] = ["hour", "minute", "second", "microsecond"];

const STRUCT_TIME: Record = Record {
    name: "struct_time",
    module: Some("time"),
    fields: &["tm_year", "tm_mon", "tm_mday", "tm_hour", "tm_min", "tm_sec", "tm_wday", "tm_yday", "tm_isdst"],
    unset: &["tm_zone", "tm_gmtoff"],
};
const ISO_WEEK: Record =
    Record { name: "IsoCalendarDate", module: Some("datetime"), fields: &["year", "week", "weekday"], unset: &[] };

/// A time without a zone is the controller's local time.
pub fn since_epoch(date: &Date) -> SignedDuration {
    let local = || match TimeZone::system().to_ambiguous_timestamp(date.civil()).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => {
            if date.fold {
                after
            } else {
                before
            }
        }
    };
    let offset = date.zone.map_or_else(local, |zone| zone.offset);
    date.civil().duration_since(civil::date(1970, 1, 1).into()) - offset.duration_since(Offset::UTC)
}

pub fn moment(date: &Date) -> Result<Timestamp> {
    Timestamp::from_duration(since_epoch(date)).map_err(fault)
}

/// What a clock in that zone shows. Without one, the controller's clock.
pub fn time_at(moment: Timestamp, zone: Option<Zone>) -> Date {
    let civil = zone.unwrap_or_else(|| Zone::local(moment)).offset.to_datetime(moment);
    let date = Date { day: civil.date(), time: civil.time().with().nanosecond(0).build().ok(), zone, fold: false };
    Date { fold: (moment.as_duration() - since_epoch(&date)).as_secs() > 0, ..date }
}

pub fn utc_without_zone(moment: Timestamp) -> Date {
    Date { zone: None, ..time_at(moment, Some(Offset::UTC.into())) }
}

pub fn from_seconds(seconds: f64) -> Result<Timestamp> {
    Timestamp::from_microsecond((seconds * 1e6).round() as i64).map_err(fault)
}

pub fn attribute(value: View, name: &str) -> Option<Value> {
    Some(match (value, name) {
        (View::Date(date), "year") => date.day.year().into(),
        (View::Date(date), "month") => date.day.month().into(),
        (View::Date(date), "day") => date.day.day().into(),
        (View::Date(date), "min" | "max") => {
            let (first, last) = (civil::date(1, 1, 1).into(), civil::Date::MAX.at(23, 59, 59, 999_999_000));
            let bound: civil::DateTime = if name == "min" { first } else { last };
            like(date, Date { time: Some(bound.time()), ..bound.date().into() })
        }
        (View::Date(date), "resolution") => Value::from_object(Interval(
            date.time.map_or(SignedDuration::from_hours(24), |_| SignedDuration::from_micros(1)),
        )),
        (View::Date(date) | View::Clock(Clock(date)), _) => match (date.time?, name) {
            (time, "hour") => time.hour().into(),
            (time, "minute") => time.minute().into(),
            (time, "second") => time.second().into(),
            (time, "microsecond") => (time.subsec_nanosecond() / 1000).into(),
            (_, "fold") => u8::from(date.fold).into(),
            (_, "tzinfo") => date.zone.map(Value::from_object).into(),
            _ => return None,
        },
        (View::Zone(_), "utc") => Value::from_object(Zone::from(Offset::UTC)),
        (View::Zone(_), "min" | "max") => {
            let offset = Offset::from_seconds((24 * 60 - 1) * if name == "min" { -60 } else { 60 });
            Value::from_object(Zone::from(offset.ok()?))
        }
        (View::Interval(interval), _) => interval.parts().into_iter().find(|(own, _)| *own == name)?.1.into(),
        _ => return None,
    })
}

pub fn date_method(date: &Date, name: &str) -> Option<Method<Date>> {
    Some(match name {
        "strftime" => format,
        "isoformat" if date.time.is_none() => |date, args| args.none(date.to_string()),
        "today" => |date, args| args.none(like(date, time_at(now(), None))),
        "fromtimestamp" => |date, args| {
            let [seconds, zone] = args.bind(["timestamp", "tz"])?;
            Ok(like(date, time_at(from_seconds(seconds.required()?.number()?)?, zone_in(&zone)?)))
        },
        "weekday" => |date, args| args.none(date.day.weekday().to_monday_zero_offset()),
        "isoweekday" => |date, args| args.none(date.day.weekday().to_monday_one_offset()),
        "isocalendar" => |date, args| {
            let week = date.day.iso_week_date();
            let fields = [week.year(), week.week().into(), week.weekday().to_monday_one_offset().into()];
            args.none(List::of(Flavor::Record(&ISO_WEEK), fields.map(Value::from).into()))
        },
        "timetuple" => |date, args| args.none(struct_time(date.civil(), -1)),
        "replace" => |date, args| replace(date, args, &DAY_FIELDS).map(Value::from_object),
        _ => return date.time.and(datetime_method(name)),
    })
}

fn datetime_method(name: &str) -> Option<Method<Date>> {
    Some(match name {
        "isoformat" => |date, args| {
            let [separator, precision] = args.bind(["sep", "timespec"])?;
            Ok(format!("{}{}{}", date.day, separator.string_or("T")?, iso_clock(date, &precision)?).into())
        },
        "strptime" => |_, args| {
            let [text, format] = args.bind(["date_string", "format"])?;
            parse_time(&text.string()?, &format.string()?)
        },
        "now" => |_, args| Ok(Value::from_object(time_at(now(), zone_in(&args.bind(["tz"])?[0])?))),
        "utcnow" => |_, args| args.none(Value::from_object(utc_without_zone(now()))),
        "utcfromtimestamp" => {
            |_, args| Ok(Value::from_object(utc_without_zone(from_seconds(args.one("timestamp")?.number()?)?)))
        }
        "astimezone" => |date, args| {
            let (moment, zone) = (moment(date)?, zone_in(&args.bind(["tz"])?[0])?);
            Ok(Value::from_object(time_at(moment, zone.or_else(|| Some(Zone::local(moment))))))
        },
        "timestamp" => |date, args| args.none(since_epoch(date).as_micros() as f64 / 1e6),
        "utctimetuple" => |date, args| {
            let lead = date.zone.map(|zone| zone.lead().0).unwrap_or_default();
            args.none(struct_time(date.civil().checked_sub(lead).map_err(fault)?, 0))
        },
        "date" => |date, args| args.none(Value::from_object(Date::from(date.day))),
        "time" => |date, args| args.none(Clock::value(Date { zone: None, ..*date })),
        "timetz" => |date, args| args.none(Clock::value(*date)),
        "combine" => |_, args| {
            let [day, clock] = args.bind(["date", "time"])?;
            match (day.required()?.view(), clock.required()?.view()) {
                (View::Date(date), View::Clock(Clock(time))) => Ok(Value::from_object(Date { day: date.day, ..*time })),
                _ => fail!("it takes a date and a time"),
            }
        },
        _ => return zone_question(name),
    })
}

pub fn clock_method(name: &str) -> Option<Method<Date>> {
    Some(match name {
        "strftime" => format,
        "isoformat" => |date, args| Ok(iso_clock(date, &args.bind(["timespec"])?[0])?.into()),
        "replace" => |date, args| replace(date, args, &[]).map(Clock::value),
        _ => return zone_question(name),
    })
}

/// What a `datetime` and a `time` tell of their zone.
fn zone_question(name: &str) -> Option<Method<Date>> {
    Some(match name {
        "utcoffset" => |date, args| args.none(date.zone.map(|zone| Value::from_object(zone.lead()))),
        "tzname" => |date, args| args.none(date.zone.map(Zone::name)),
        "dst" => |_, args| args.none(()),
        _ => return None,
    })
}

/// Each takes a time, on which a fixed zone's answer does not depend.
pub fn zone_method(name: &str) -> Option<Method<Zone>> {
    Some(match name {
        "utcoffset" => |zone, args| args.one("dt").map(|_| Value::from_object(zone.lead())),
        "tzname" => |zone, args| args.one("dt").map(|_| zone.name().into()),
        "dst" => |_, args| args.one("dt").map(|_| ().into()),
        "fromutc" => |zone, args| match args.one("dt")?.view() {
            View::Date(date) if date.zone == Some(*zone) => {
                Ok(Value::from_object(time_at(moment(&Date { zone: Some(Offset::UTC.into()), ..*date })?, date.zone)))
            }
            _ => fail!("it takes a time of the same zone"),
        },
        _ => return None,
    })
}

fn now() -> Timestamp {
    reuse::note_unsteady();
    Timestamp::now()
}

/// A date or a date with its time, whichever `model` is.
fn like(model: &Date, full: Date) -> Value {
    Value::from_object(if model.time.is_some() { full } else { full.day.into() })
}

fn zone_in(argument: &Arg) -> Result<Option<Zone>> {
    let zone = |given: &Value| match given.view() {
        View::Zone(zone) => Ok(*zone),
        _ => Err(given.mismatch("a time zone").help("take another time's, as in now().astimezone().tzinfo.utc")),
    };
    argument.given().map(zone).transpose()
}

fn format(date: &Date, args: Args) -> Result<Value> {
    Ok(strftime(args.one("format")?.string()?, date)?.into())
}

fn iso_clock(date: &Date, precision: &Arg) -> Result<String> {
    const PRECISIONS: [&str; 6] = ["auto", "hours", "minutes", "seconds", "milliseconds", "microseconds"];
    let precision = precision.choice(&PRECISIONS)?;
    let length = PRECISIONS[1..].iter().zip([2, 5, 8, 12, 15]).find(|(name, _)| **name == precision);
    Ok(date.iso_clock(length.map(|(_, length)| length)))
}

fn struct_time(time: civil::DateTime, is_summer: i8) -> Value {
    let weekday = time.weekday().to_monday_zero_offset();
    let middle = [time.month(), time.day(), time.hour(), time.minute(), time.second(), weekday].map(Value::from);
    let fields = [&[time.year().into()][..], &middle, &[time.day_of_year().into(), is_summer.into()]];
    List::of(Flavor::Record(&STRUCT_TIME), fields.concat())
}

/// The arguments are `day_fields`, and those of the time if there is one.
fn replace(date: &Date, mut args: Args, day_fields: &[&'static str]) -> Result<Date> {
    let own = [day_fields, date.time.map_or(&[], |_| &CLOCK_FIELDS)].concat();
    args.name_positional(&own);
    let zone = date.time.map(|_| args.take("tzinfo")).filter(|zone| zone.value.is_some());
    let zone = zone.map_or(Ok(date.zone), |zone| zone_in(&zone))?;
    let fold = match date.time.map_or(Ok(0), |_| args.take("fold").integer_or(date.fold.into()))? {
        fold @ (0 | 1) => fold == 1,
        _ => fail!("'fold' must be 0 or 1"),
    };
    let mut field = |name| {
        let old = attribute(View::Date(date), name).and_then(|old| old.as_i64()).unwrap_or(0).into();
        if own.contains(&name) { args.take(name).integer_or(old) } else { Ok(old) }
    };
    let ([year, month, day], [hour, minute, second, micros]) = (DAY_FIELDS.map(&mut field), CLOCK_FIELDS.map(field));
    let clock = format!("{:02}:{:02}:{:02}.{:06}", hour?, minute?, second?, micros?);
    let civil: civil::DateTime = format!("{:04}-{:02}-{:02}T{clock}", year?, month?, day?).parse().map_err(fault)?;
    args.bind([]).map(|[]| Date { day: civil.date(), time: date.time.map(|_| civil.time()), zone, fold })
}
