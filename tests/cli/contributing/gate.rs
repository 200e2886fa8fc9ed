use crate::modules::{Call, Failure, Report};

pub async fn no_reboot_is_due(call: &Call<'_>) -> Result<Report, Failure> {
    match call.host().await?.stat("/run/reboot-required").await? {
        Some(_) => Err(Failure::unmet("no reboot to be due", "/run/reboot-required exists")),
        None => Ok(Report::default()),
    }
}
