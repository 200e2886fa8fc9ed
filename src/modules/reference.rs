//! The reference page of the modules, made from their declarations.

use super::{Form, Module, Parameter, Type};

const INTRODUCTION: &str = "\
# Modules

Every module that Quorate has built in. The short name works too, except for those of `quorate.k3s`.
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

fn section(module: &Module) -> String {
    let names = listed([module.name].iter().chain(module.aliases).copied());
    let mut paragraphs = vec![format!("## {}", module.short_name()), names, module.summary.into()];
    paragraphs.extend(match module.form {
        Form::Named => None,
        Form::Command => Some("Takes a command line in place of `key=value` words.".into()),
        Form::Words => Some("Takes its main argument without a name too.".into()),
        Form::Open => Some("Takes names that are not listed here too.".into()),
    });
    let public = module.parameters().filter(|parameter| !parameter.name.starts_with('_'));
    let (missing, built): (Vec<&Parameter>, Vec<_>) = public.partition(|parameter| parameter.unsupported);
    if !built.is_empty() {
        let rows: String = built.into_iter().map(row).collect();
        paragraphs.push(format!("| Parameter | Type | Default | Meaning |\n|---|---|---|---|{rows}"));
    }
    if !missing.is_empty() {
        let names = listed(missing.into_iter().map(|parameter| parameter.name));
        paragraphs.push(format!("Not supported, so any value but the default is an error: {names}."));
    }
    paragraphs.join("\n\n") + "\n"
}

fn row(parameter: &Parameter) -> String {
    let names = listed([parameter.name].iter().chain(parameter.aliases).copied());
    let kind = match parameter.kind {
        _ if !parameter.choices.is_empty() => listed(parameter.choices.iter().copied()),
        Type::Text => "text".into(),
        Type::Bool => "boolean".into(),
        Type::Int => "integer".into(),
        Type::Float => "number".into(),
        Type::List => "list".into(),
        Type::Map => "mapping".into(),
        Type::Any => "any".into(),
    };
    let default =
        if parameter.required { "required".into() } else { listed(parameter.default.filter(|text| !text.is_empty())) };
    let cells = [&names, &kind, &default, parameter.summary].map(|cell| cell.replace('|', r"\|").replace('\n', r"\n"));
    format!("\n| {} |", cells.join(" | "))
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
