//! The reference page of the modules and the text of `quorate doc`, made from their declarations.

use super::{Form, Module, Parameter, Type};

const INTRODUCTION: &str = "\
# Modules

Every module that Quorate has built in, as `quorate doc MODULE` shows it.
The short name works too, except for those of `quorate.k3s`.
[compatibility.md](compatibility.md) lists where they differ from Ansible's.

This page is generated from the modules' declarations. To rewrite it, run
`UPDATE_DOCS=1 cargo test --lib reference`.
";

/// `docs/modules.md`.
pub fn page() -> String {
    let mut modules: Vec<&Module> = super::all().collect();
    modules.sort_by_key(|module| module.short_name());
    let links: Vec<String> = modules.iter().map(|module| format!("[{0}](#{0})", module.short_name())).collect();
    let sections: Vec<String> = modules.into_iter().map(section).collect();
    format!("{INTRODUCTION}\n{}\n\n{}", links.join(" ·\n"), sections.join("\n"))
}

/// One line for each module, with the first sentence of its summary.
pub fn list() -> String {
    let mut modules: Vec<&Module> = super::all().collect();
    modules.sort_by_key(|module| module.name);
    let width = modules.iter().map(|module| module.name.len()).max().unwrap_or(0);
    let line = |module: &&Module| {
        let sentence = module.summary.split_inclusive(". ").next().unwrap_or_default();
        format!("{:width$}  {}\n", module.name, sentence.trim_end())
    };
    modules.iter().map(line).collect()
}

/// One module, for a terminal.
pub fn manual(module: &Module) -> String {
    let entry = |parameter: &Parameter| {
        let mut facts =
            vec![if parameter.choices.is_empty() { kind(parameter).into() } else { parameter.choices.join(" | ") }];
        facts.extend(parameter.required.then(|| "required".into()));
        facts.extend(default(parameter).map(|default| format!("default {}", default.replace('\n', r"\n"))));
        let names: Vec<&str> = names(parameter.name, parameter.aliases).collect();
        format!("  {} ({})\n      {}", names.join(", "), facts.join(", "), parameter.summary)
    };
    let heading = names(module.name, module.aliases).collect::<Vec<_>>().join(", ");
    describe(module, heading, |parameters| parameters.into_iter().map(entry).collect::<Vec<_>>().join("\n"))
}

fn section(module: &Module) -> String {
    let heading = format!("## {}\n\n{}", module.short_name(), listed(names(module.name, module.aliases)));
    describe(module, heading, |parameters| {
        let rows: String = parameters.into_iter().map(row).collect();
        format!("| Parameter | Type | Default | Meaning |\n|---|---|---|---|{rows}")
    })
}

fn describe(module: &Module, heading: String, lay_out: impl FnOnce(Vec<&Parameter>) -> String) -> String {
    let mut paragraphs = vec![heading, module.summary.into()];
    paragraphs.extend(match module.form {
        Form::Named => None,
        Form::Command => Some("Takes a command line in place of `key=value` words.".into()),
        Form::Words => Some("Takes its main argument without a name too.".into()),
        Form::Open => Some("Takes names that are not listed here too.".into()),
    });
    let public = module.parameters().filter(|parameter| !parameter.name.starts_with('_'));
    let (missing, built): (Vec<&Parameter>, Vec<_>) = public.partition(|parameter| parameter.unsupported);
    if !built.is_empty() {
        paragraphs.push(lay_out(built));
    }
    if !missing.is_empty() {
        let names = listed(missing.into_iter().map(|parameter| parameter.name));
        paragraphs.push(format!("Any value but the default hands the call to Ansible's Python module: {names}."));
    }
    paragraphs.join("\n\n") + "\n"
}

fn row(parameter: &Parameter) -> String {
    let names = listed(names(parameter.name, parameter.aliases));
    let kind =
        if parameter.choices.is_empty() { kind(parameter).into() } else { listed(parameter.choices.iter().copied()) };
    let default = if parameter.required { "required".into() } else { listed(default(parameter)) };
    let cells = [&names, &kind, &default, parameter.summary].map(|cell| cell.replace('|', r"\|").replace('\n', r"\n"));
    format!("\n| {} |", cells.join(" | "))
}

fn names(name: &'static str, aliases: &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    [name].into_iter().chain(aliases.iter().copied())
}

fn kind(parameter: &Parameter) -> &'static str {
    match parameter.kind {
        Type::Text => "text",
        Type::Bool => "boolean",
        Type::Int => "integer",
        Type::Float => "number",
        Type::List => "list",
        Type::Map => "mapping",
        Type::Any => "any",
    }
}

fn default(parameter: &Parameter) -> Option<&'static str> {
    parameter.default.filter(|text| !text.is_empty())
}

fn listed<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn the_page_is_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/modules.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs_err::write(path, super::page()).unwrap();
        }
        let is_current = fs_err::read_to_string(path).unwrap() == super::page();
        assert!(is_current, "docs/modules.md is stale; run `UPDATE_DOCS=1 cargo test --lib reference`");
    }

    #[test]
    fn every_declaration_is_sound() {
        for module in crate::modules::all() {
            let mut names = HashSet::new();
            for parameter in module.parameters() {
                let place = format!("{} of {}", parameter.name, module.name);
                assert!(
                    [parameter.name].iter().chain(parameter.aliases).all(|name| names.insert(*name)),
                    "{place} is there twice"
                );
                let Some(default) = parameter.default else { continue };
                assert!(parameter.kind.convert(&default.into()).is_some(), "{place} has a default of another type");
                assert!(
                    parameter.choices.is_empty() || parameter.choices.contains(&default),
                    "{place} has a default that is no choice"
                );
            }
        }
    }
}
