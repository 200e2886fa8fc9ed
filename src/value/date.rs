//! YAML's timestamps, which are Python's `date` and `datetime`.

use std::fmt::{self, Display, Formatter};

use jiff::civil;
use jiff::tz::Offset;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Date {
    pub day: civil::Date,
    /// `None` for a plain date.
    pub time: Option<civil::Time>,
    /// `None` for a time without a zone.
    pub offset: Option<Offset>,
}

impl Date {
    pub fn civil(&self) -> civil::DateTime {
        self.day.to_datetime(self.time.unwrap_or_default())
    }

    /// Python's `isoformat()`.
    pub fn iso(&self, separator: &str) -> String {
        let Some(time) = self.time else { return self.day.to_string() };
        let clock = if time.subsec_nanosecond() == 0 { format!("{time:.0}") } else { format!("{time:.6}") };
        let zone = self.offset.map_or_else(String::new, |offset| {
            let minutes = offset.seconds().abs() / 60;
            format!("{}{:02}:{:02}", if offset.is_negative() { '-' } else { '+' }, minutes / 60, minutes % 60)
        });
        format!("{}{separator}{clock}{zone}", self.day)
    }

    /// Python's `repr()`.
    pub fn repr(&self) -> String {
        let day = format!("{}, {}, {}", self.day.year(), self.day.month(), self.day.day());
        let Some(time) = self.time else { return format!("datetime.date({day})") };
        let seconds = match (time.second(), time.subsec_nanosecond() / 1000) {
            (0, 0) => String::new(),
            (second, 0) => format!(", {second}"),
            (second, micros) => format!(", {second}, {micros}"),
        };
        let zone = match self.offset.map(Offset::seconds) {
            None => String::new(),
            Some(0) => ", tzinfo=datetime.timezone.utc".to_owned(),
            Some(seconds) => format!(", tzinfo=datetime.timezone(datetime.timedelta(seconds={seconds}))"),
        };
        format!("datetime.datetime({day}, {}, {}{seconds}{zone})", time.hour(), time.minute())
    }
}

impl Display for Date {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.iso(" "))
    }
}
