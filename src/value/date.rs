//! YAML's timestamps, which are Python's `date` and `datetime`, with their `timezone` and `timedelta`.

use std::fmt::{self, Display, Formatter};

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, civil};

const DAY: i64 = 86_400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Date {
    pub day: civil::Date,
    /// `None` for a plain date.
    pub time: Option<civil::Time>,
    pub zone: Option<Zone>,
    /// Whether it is the later of two moments at which a clock that is set back shows this time.
    pub fold: bool,
}

impl From<civil::Date> for Date {
    fn from(day: civil::Date) -> Self {
        Self { day, time: None, zone: None, fold: false }
    }
}

impl Date {
    pub fn civil(&self) -> civil::DateTime {
        self.day.to_datetime(self.time.unwrap_or_default())
    }

    /// Python's `isoformat()`.
    pub fn iso(&self, separator: &str) -> String {
        self.time.map_or_else(|| self.day.to_string(), |_| format!("{}{separator}{}", self.day, self.iso_clock(None)))
    }

    /// The time with its zone. `length` cuts `HH:MM:SS.ffffff` short.
    pub fn iso_clock(&self, length: Option<usize>) -> String {
        let time = self.time.unwrap_or_default();
        let length = length.unwrap_or(if time.subsec_nanosecond() == 0 { 8 } else { 15 });
        format!("{time:.6}")[..length].to_owned() + &self.zone.map(|zone| zone.digits(":")).unwrap_or_default()
    }

    /// Python's `repr()`.
    pub fn repr(&self) -> String {
        let day = format!("{}, {}, {}", self.day.year(), self.day.month(), self.day.day());
        match self.time {
            Some(_) => {
                let [clock, fold, zone] = self.clock_arguments();
                format!("datetime.datetime({day}, {clock}{fold}{zone})")
            }
            None => format!("datetime.date({day})"),
        }
    }

    /// The time's parts of `repr()`: the clock, the fold and the zone.
    pub fn clock_arguments(&self) -> [String; 3] {
        let time = self.time.unwrap_or_default();
        let seconds = match (time.second(), time.subsec_nanosecond() / 1000) {
            (0, 0) => String::new(),
            (second, 0) => format!(", {second}"),
            (second, micros) => format!(", {second}, {micros}"),
        };
        let zone = self.zone.map(|zone| format!(", tzinfo={}", zone.repr())).unwrap_or_default();
        [format!("{}, {}{seconds}", time.hour(), time.minute()), if self.fold { ", fold=1" } else { "" }.into(), zone]
    }
}

impl Display for Date {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.iso(" "))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Zone {
    pub offset: Offset,
    /// Set if it is the controller's zone as of that moment, which has a name such as `CEST`.
    local_at: Option<Timestamp>,
}

impl From<Offset> for Zone {
    fn from(offset: Offset) -> Self {
        Self { offset, local_at: None }
    }
}

impl Zone {
    pub fn local(moment: Timestamp) -> Self {
        Self { offset: TimeZone::system().to_offset(moment), local_at: Some(moment) }
    }

    pub fn lead(self) -> Interval {
        Interval(self.offset.duration_since(Offset::UTC))
    }

    /// As `+0100` or `+01:00`.
    pub fn digits(self, separator: &str) -> String {
        let (sign, minutes) = (if self.offset.is_negative() { '-' } else { '+' }, self.offset.seconds().abs() / 60);
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    pub fn name(self) -> String {
        match self.local_at {
            Some(moment) => TimeZone::system().to_offset_info(moment).abbreviation().to_owned(),
            None if self.offset.is_zero() => "UTC".into(),
            None => format!("UTC{}", self.digits(":")),
        }
    }

    pub fn repr(self) -> String {
        match self.local_at {
            Some(_) => format!("datetime.timezone({}, '{}')", self.lead().repr(), self.name()),
            None if self.offset.is_zero() => "datetime.timezone.utc".into(),
            None => format!("datetime.timezone({})", self.lead().repr()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval(pub SignedDuration);

impl Interval {
    /// Only the days can be negative.
    pub fn parts(self) -> [(&'static str, i64); 3] {
        let (seconds, micros) =
            (self.0.as_micros().div_euclid(1_000_000) as i64, self.0.as_micros().rem_euclid(1_000_000));
        [("days", seconds.div_euclid(DAY)), ("seconds", seconds.rem_euclid(DAY)), ("microseconds", micros as i64)]
    }

    pub fn repr(self) -> String {
        let parts = self.parts().into_iter().filter(|(_, count)| *count != 0);
        let arguments = Vec::from_iter(parts.map(|(name, count)| format!("{name}={count}"))).join(", ");
        format!("datetime.timedelta({})", if arguments.is_empty() { "0" } else { &arguments })
    }
}

impl Display for Interval {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let [days, seconds, micros] = self.parts().map(|(_, count)| count);
        if days != 0 {
            write!(out, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
        }
        write!(out, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        if micros == 0 { Ok(()) } else { write!(out, ".{micros:06}") }
    }
}
