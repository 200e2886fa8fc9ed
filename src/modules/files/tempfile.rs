use super::Disk;
use crate::expect_reply;
use crate::host::Write;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("state", Type::Text, "What to create.").choices(&["directory", "file"]).default("file"),
    Parameter::new("path", Type::Text, "The folder to create it in. By default, the host's temporary one."),
    Parameter::new("prefix", Type::Text, "The start of its name.").default("ansible."),
    Parameter::new("suffix", Type::Text, "The end of its name.").default(""),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.tempfile",
    "Creates a private file or folder with a new name, and returns its `path`. Skipped in check mode.",
    &[PARAMETERS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    if let Some(name) =
        ["prefix", "suffix"].into_iter().find(|name| call.args.text(name).is_some_and(|it| it.contains('/')))
    {
        return Err(Failure::invalid(format!("{name} must be a valid file name component")));
    }
    let disk = Disk::of(call).await?;
    let write = Write::Temporary {
        parent: disk.optional_path("path").await?,
        prefix: call.args.required_text("prefix")?.into(),
        suffix: call.args.required_text("suffix")?.into(),
        directory: call.args.text("state") == Some("directory"),
    };
    if call.check_mode() {
        return Ok(Report::skipped("tempfile does not support check mode"));
    }
    let path = call.apply(write).await?.map(|reply| expect_reply!(reply, Path)).transpose()?.unwrap_or_default();
    Ok(disk.report(&path, None).await?.with("path", path))
}
