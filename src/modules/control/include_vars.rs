use std::path::{Path, PathBuf};

use crate::modules::{Call, Effect, FREE_FORM, Failure, Form, Module, Parameter, Report, Type};
use crate::source::Diagnostic;
use crate::template::{RegexFlags, python_regex};
use crate::value::{Map, Value};
use crate::{files, map, vars};

pub static MODULE: Module = Module::new(
    "ansible.builtin.include_vars",
    "Reads variables of the host from a file or a folder on the controller.",
    &[&[
        Parameter::new("file", Type::Text, "The file, which is also sought under `vars/`.").aliases(&[FREE_FORM]),
        Parameter::new("dir", Type::Text, "A folder, whose files are read in the order of their names."),
        Parameter::new("name", Type::Text, "Puts everything under this one variable."),
        Parameter::new("depth", Type::Int, "How many levels of the folder to read; 0 is all.").default("0"),
        Parameter::new("files_matching", Type::Text, "Reads only the names that this regex finds."),
        Parameter::new("ignore_files", Type::List, "Leaves out the names that end in one of these regexes."),
        Parameter::new("extensions", Type::List, "The endings of the folder's files.").default("json,yaml,yml"),
        Parameter::new("ignore_unknown_extensions", Type::Bool, "Leaves other files out, and does not fail.")
            .default("false"),
        Parameter::new("hash_behaviour", Type::Text, "Whether mappings take in earlier ones.")
            .choices(&["replace", "merge"]),
    ]],
    |call| Box::pin(run(call)),
)
.form(Form::Words);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    read(call).map_err(|failure| {
        let message = failure.message.clone();
        let nothing = failure.with("ansible_included_var_files", Vec::<Value>::new()).with("ansible_facts", Map::new());
        nothing.with("message", message)
    })
}

fn read(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    args.at_most_one_of(&["file", "dir"])?;
    let paths = match args.text("dir") {
        Some(folder) => files_in(call, &find_folder(call, folder)?)?,
        None => vec![find(call, args.required_text("file")?.trim_end_matches('\n'))?],
    };
    let merges = args.text("hash_behaviour") == Some("merge");
    let mut variables = Map::new();
    for path in &paths {
        variables.update(&vars::read_mapping(path, call.templar().keyring())?);
    }
    if let Some(name) = args.text("name") {
        variables = map! { name => variables };
    }
    if merges {
        let known = call.templar().variables();
        let mut earlier: Map = variables.keys().filter_map(|name| Some((name, known.get(name.as_str()?)?))).collect();
        earlier.combine(&variables, true);
        variables = earlier;
    }
    // With -v, the result would show what a vault was meant to hide.
    let is_secret = paths.iter().any(|path| files::read(path).is_ok_and(|bytes| crate::vault::is_encrypted(&bytes)));
    let report = Report { secret: is_secret, ..Report::default() }.with("ansible_included_var_files", paths);
    Ok(report.with("ansible_facts", variables.clone()).causing(Effect::IncludeVars(variables)))
}

/// Outside a role, one beside the task's file wins over one under `vars`.
fn find_folder(call: &Call<'_>, name: &str) -> Result<PathBuf, Failure> {
    let variables = call.templar().variables();
    let beside = variables.search_path().first().map(|folder| folder.join(name));
    beside.filter(|path| variables.get("role_path").is_none() && path.is_dir()).map_or_else(|| find(call, name), Ok)
}

fn find(call: &Call<'_>, name: &str) -> Result<PathBuf, Failure> {
    files::find(&call.templar().variables().search_path(), "vars", name).map_err(|tried| {
        Diagnostic::not_found(&format!("'{name}' was not found on the controller"), &tried).suggest_files(&tried).into()
    })
}

/// Folder by folder, in the order of their paths as text: `a`, `a-b`, `a/c`.
fn files_in(call: &Call<'_>, top: &Path) -> Result<Vec<PathBuf>, Failure> {
    let depth = call.args.int("depth").filter(|depth| *depth > 0).unwrap_or(i64::MAX);
    let mut all = files_below(top, depth, &[])?;
    all.sort_by_cached_key(|path| (path.parent().map(|folder| folder.as_os_str().to_owned()), path.clone()));
    all.into_iter().filter_map(|path| is_wanted(call, &path).map(|is| is.then_some(path)).transpose()).collect()
}

/// Links are followed, unless they lead nowhere or back to a folder `above`.
fn files_below(folder: &Path, depth: i64, above: &[&Path]) -> Result<Vec<PathBuf>, Failure> {
    let (real, mut found) = (fs_err::canonicalize(folder)?, Vec::new());
    if above.contains(&&*real) {
        return Ok(found);
    }
    for entry in fs_err::read_dir(folder)? {
        let path = entry?.path();
        if path.is_file() {
            found.push(path);
        } else if path.is_dir() && depth > 1 {
            found.extend(files_below(&path, depth - 1, &[above, &[&real]].concat())?);
        }
    }
    Ok(found)
}

fn is_wanted(call: &Call<'_>, path: &Path) -> Result<bool, Failure> {
    let (args, name) = (&call.args, path.file_name().unwrap_or_default().to_string_lossy());
    let finds = |pattern: &str| python_regex(pattern, RegexFlags::default())?.is_found(&name);
    let role_vars =
        call.templar().variables().get("role_path").map(|role| Path::new(&role.to_string()).join("vars/main.yml"));
    if role_vars.is_some_and(|loaded| loaded == path) || !args.text("files_matching").map_or(Ok(true), finds)? {
        return Ok(false);
    }
    for pattern in args.texts("ignore_files").iter().flat_map(|patterns| patterns.split_whitespace()) {
        if finds(&format!("{pattern}$"))? {
            return Ok(false);
        }
    }
    let ending = Value::from(path.extension().unwrap_or_default().to_string_lossy().as_ref());
    match args.list("extensions").contains(&ending) {
        false if !args.flag("ignore_unknown_extensions") => {
            Err(Failure::new(format!("{} does not end in {}", path.display(), args.texts("extensions").join(", "))))
        }
        known => Ok(known),
    }
}
