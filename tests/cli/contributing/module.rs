use crate::host::Attributes;
use crate::modules::{Call, Change, Diff, Failure, Module, Parameter, Report, Type};

pub static MOTD: Module = Module::new(
    "quorate.system.motd",
    "Sets the message of the day.",
    &[&[Parameter::new("text", Type::Text, "The message.").required()]],
    |call| Box::pin(set_motd(call)),
);

async fn set_motd(call: &Call<'_>) -> Result<Report, Failure> {
    let (path, wanted) = ("/etc/motd", call.args.required_text("text")?);
    let before = call.host().await?.read(path).await?.unwrap_or_default();
    if before != wanted.as_bytes() {
        let diff = Diff::of_file(path.as_ref(), &before, wanted.as_bytes());
        call.apply(Change::file(path, wanted, Attributes::mode(0o644)).showing(diff)).await?;
    }
    Ok(Report::default())
}
