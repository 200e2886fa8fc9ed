//! File times, on the host's clock and in its time zone.

use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};

use super::Disk;
use crate::host::FileTime;
use crate::modules::Failure;

/// Since the Unix epoch, as results give a time.
pub fn seconds(time: FileTime) -> f64 {
    time.seconds as f64 + f64::from(time.nanoseconds) / 1e9
}

impl From<jiff::Error> for Failure {
    fn from(error: jiff::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl Disk<'_> {
    pub(super) async fn now(&self) -> Result<FileTime, Failure> {
        let now = self.identity().await?.now;
        Ok(FileTime { seconds: now.as_secs().cast_signed(), nanoseconds: now.subsec_nanos() })
    }

    pub(super) async fn local_time(&self) -> Result<Zoned, Failure> {
        Ok(Timestamp::from_second(self.now().await?.seconds)?.to_zoned(self.time_zone().await?))
    }

    pub(super) async fn time_zone(&self) -> Result<TimeZone, Failure> {
        match self.host.read("/etc/localtime").await? {
            Some(rules) => Ok(TimeZone::tzif("localtime", &rules)?),
            None => Ok(TimeZone::UTC),
        }
    }

    /// The time that the argument `name` asks for; `None` keeps the file's own.
    pub(super) async fn wanted_time(&self, name: &str, default: &str) -> Result<Option<FileTime>, Failure> {
        match self.call.args.text(name).unwrap_or(default) {
            "preserve" => Ok(None),
            "now" => self.now().await.map(Some),
            text => {
                let format = self.call.args.required_text(&format!("{name}_format"))?;
                let time = jiff::civil::DateTime::strptime(format, text)
                    .map_err(|error| Failure::invalid(format!("{name} '{text}' does not fit '{format}': {error}")))?;
                let seconds = self.time_zone().await?.to_timestamp(time)?.as_second();
                Ok(Some(FileTime { seconds, nanoseconds: 0 }))
            }
        }
    }
}
