//! `strftime` and `strptime`.

use jiff::fmt::strtime::{self, BrokenDownTime, Config, PosixCustom};

use super::dates::moment;
use crate::template::fault::{Fault, Result, fault};
use crate::template::object::Value;
use crate::value::{Date, Zone};

pub fn strftime(format: &str, date: &Date) -> Result<String> {
    let of_zone = |show: fn(Zone) -> String| date.zone.map(show).unwrap_or_default();
    // Python fills these in itself. `%s` is left to the C library, which takes every time to be local.
    let fill = |part: &str| {
        let part = part.replace("%f", "%6f").replace("%Z", &of_zone(Zone::name));
        let part =
            part.replace("%z", &of_zone(|zone| zone.digits(""))).replace("%:z", &of_zone(|zone| zone.digits(":")));
        Ok(match part.contains("%s") {
            true => part.replace("%s", &moment(&Date { zone: None, ..*date })?.as_second().to_string()),
            false => part,
        })
    };
    let format = format.split("%%").map(fill).collect::<Result<Vec<_>>>()?.join("%%");
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    BrokenDownTime::from(date.civil()).to_string_with_config(&config, format).map_err(fault)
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
    Ok(Value::from_object(Date { day: civil.date(), time: Some(civil.time()), zone: offset.map(Zone::from) }))
}
