use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Disk;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::text_from_bytes;

const PARAMETERS: &[Parameter] = &[
    Parameter::new("src", Type::Text, "The file on the host.").aliases(&["path"]).required(),
    Parameter::new("armor", Type::Bool, "Return base64 and not plain text.").default("true"),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.slurp", "Returns a file's `content`.", &[PARAMETERS], |call| Box::pin(run(call)));

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let disk = Disk::of(call).await?;
    let src = disk.path("src").await?;
    let bytes =
        disk.host.read(&src).await?.ok_or_else(|| Failure::new(format!("File not found: {}", src.display())))?;
    let (content, encoding) =
        if call.args.flag("armor") { (STANDARD.encode(bytes), "base64") } else { (text_from_bytes(&bytes), "utf-8") };
    Ok(Report::default().with("content", content).with("encoding", encoding).with("source", src))
}
