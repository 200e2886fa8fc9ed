use std::path::Path;

use super::copy::{DESTINATION, Original, deliver, mode_on_controller};
use super::payload::find_source;
use super::{Disk, PERMISSIONS, encoding};
use crate::map;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::template::FileOptions;

const SOURCE: &[Parameter] = &[
    Parameter::new("src", Type::Text, "The template, on the controller.").required(),
    encoding::parameter("output_encoding"),
];

const SYNTAX: &[Parameter] = &[
    Parameter::new("trim_blocks", Type::Bool, "Drop the first newline after a block tag.").default("true"),
    Parameter::new("lstrip_blocks", Type::Bool, "Drop the blanks before a block tag.").default("false"),
    Parameter::new("newline_sequence", Type::Text, r"What ends a line: `\n` (the default), `\r` or `\r\n`."),
    Parameter::new("block_start_string", Type::Text, "Instead of `{%`."),
    Parameter::new("block_end_string", Type::Text, "Instead of `%}`."),
    Parameter::new("variable_start_string", Type::Text, "Instead of `{{`."),
    Parameter::new("variable_end_string", Type::Text, "Instead of `}}`."),
    Parameter::new("comment_start_string", Type::Text, "Instead of `{#`."),
    Parameter::new("comment_end_string", Type::Text, "Instead of `#}`."),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.template",
    "Renders a Jinja template to a file on the host. `mode: preserve` keeps the template's mode.",
    &[SOURCE, DESTINATION, SYNTAX, PERMISSIONS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let src = find_source(call, "templates")?;
    let payload = encoding::chosen(&call.args, "output_encoding").encode(&render(call, &src)?)?.into();
    let original =
        Original { payload, name: src.file_name(), mode: mode_on_controller(call, &src).await?, on_host: None };
    Ok(deliver(&Disk::of(call).await?, original).await?.with("src", src.as_path()))
}

fn render(call: &Call<'_>, src: &Path) -> Result<String, Failure> {
    let given = SYNTAX.iter().filter_map(|option| Some((option.name, call.args.get(option.name)?)));
    let variables = map! { "template_path" => call.args.required_text("src")?, "template_destpath" => call.args.required_text("dest")? };
    let mut options = FileOptions { syntax: given.collect(), variables };
    if let Some(newline) = call.args.text("newline_sequence") {
        // Unquoted YAML leaves the backslashes in.
        let newline = newline.replace(r"\r", "\r").replace(r"\n", "\n");
        if !["\n", "\r", "\r\n"].contains(&newline.as_str()) {
            return Err(Failure::invalid(r"newline_sequence must be one of \n, \r and \r\n"));
        }
        options.syntax.insert("newline_sequence", newline);
    }
    Ok(call.templar().render_file(src, &options)?)
}
