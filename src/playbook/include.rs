//! `import_tasks`, `import_role`, `include_tasks` and `include_role`.

use std::path::Path;

use super::action::Written;
use super::apply::Applied;
use super::keywords::{self, Entry, given};
use super::reader::Reader;
use super::role::{Request, Use};
use super::scope::Section;
use super::task::is_with;
use super::task_file::{Search, TaskFile};
use super::{Action, LoadError, Loader, Scope, Stage, Step};
use crate::files;
use crate::modules::{FREE_FORM, Form};
use crate::source::{Diagnostic, Origin};
use crate::template::Templar;
use crate::value::{Map, Value};
use crate::yaml::Node;

const ROLE_OPTIONS: &[&str] = &[
    "name",
    "role",
    "tasks_from",
    "vars_from",
    "defaults_from",
    "handlers_from",
    "allow_duplicates",
    "public",
    "rolespec_validate",
];

/// A dynamic include, as it was written.
#[derive(Clone)]
pub struct Include {
    of_role: bool,
    /// Unless its options say.
    is_public: bool,
    options: Map,
    apply: Option<Node>,
    /// What is included inherits from here, and not from the include itself.
    outer: Scope,
    vars: Map,
    origin: Origin,
}

/// What one host asks of an include. Hosts that ask the same run it together.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Inclusion {
    pub source: Source,
    /// The loop's variables, as a list: a mapping hashes poorly.
    pub variables: Vec<(Value, Value)>,
    pub applied: Option<Applied>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    File(TaskFile),
    Role(Request),
}

impl Include {
    pub(super) fn role_name(&self) -> Option<&Value> {
        self.options.get("name").or(self.options.get("role")).filter(|_| self.of_role)
    }

    /// As it was written, for `include_tasks`.
    pub fn file_name(&self) -> Option<&Value> {
        self.options.get(FREE_FORM).or(self.options.get("file"))
    }

    /// `item` is empty without a loop. As in Ansible, `apply` must render here, but the tasks of a looped
    /// `include_tasks` render it anew.
    pub fn inclusion(&self, templar: &Templar, item: &Map, playbook_folder: &Path) -> Result<Inclusion, Diagnostic> {
        let applied = self.apply.as_ref().map(|apply| Applied::render(apply, templar)).transpose()?;
        Ok(Inclusion {
            source: self.source(templar, playbook_folder)?,
            variables: item.iter().map(|(name, value)| (name.clone(), value.clone())).collect(),
            applied: applied.filter(|_| item.is_empty() || self.of_role),
        })
    }

    pub fn source(&self, templar: &Templar, playbook_folder: &Path) -> Result<Source, Diagnostic> {
        let options = render(&self.options, templar)?;
        Ok(match self.of_role {
            true => Source::Role(Request::from_options(&options, self.is_public)?),
            false => {
                let search = Search { scope: &self.outer, origin: &self.origin, playbook_folder, is_import: false };
                Source::File(search.find(&options)?)
            }
        })
    }
}

impl Loader {
    pub fn include(&self, include: &Include, inclusion: &Inclusion, stage: &mut Stage) -> Result<Vec<Step>, LoadError> {
        let mut vars = include.vars.clone();
        vars.update(&inclusion.variables.iter().cloned().collect());
        let mut scope = include.outer.for_included(&include.origin)?;
        scope.include_parameters.update(&vars);
        // There they replace those of the blocks around the include, which would else be merged in.
        if self.store.settings.merge_hashes {
            scope.vars.update(&vars);
        }
        if let Some(apply) = &include.apply {
            check_apply(apply)?;
            let filled = inclusion.applied.as_ref().and_then(|applied| applied.fill_in(apply));
            scope = scope.inside_task(filled.as_ref().unwrap_or(apply))?;
        }
        let mut reader = Reader { loader: self, stage };
        match &inclusion.source {
            Source::File(file) => reader.task_file(file, scope, &include.origin, LoadError::Unusable),
            Source::Role(request) => match reader.role(&Use::included(request, vars, &include.origin), scope) {
                Err(LoadError::Unusable(error)) if !request.rescuable => Err(LoadError::Syntax(error)),
                loaded => Ok(loaded?.0),
            },
        }
    }
}

impl Reader<'_> {
    pub(super) fn include(
        &self,
        node: &Node,
        entries: &[Entry],
        written: &Written,
        outer: &Scope,
    ) -> Result<Action, LoadError> {
        let is_allowed =
            |name: &str| name == written.key || keywords::find(keywords::INCLUDE, name).is_some() || is_with(name);
        if let Some((name, key, _)) = entries.iter().find(|(name, ..)| !is_allowed(name)) {
            let error = key.origin.error(format!("'{name}' is not a keyword of {}", written.short_name()));
            return Err(error
                .help("to give it to the included tasks, put it under 'apply', or on a block around the include")
                .into());
        }
        let of_role = written.short_name() == "include_role";
        let mut options = options(node, written, outer, if of_role { &["apply", "rescuable"] } else { &["apply"] })?;
        if options.remove("apply").is_some_and(|apply| apply.is_null()) {
            return Err(written.origin_of("apply").error("'apply' must be a mapping, not empty").into());
        }
        let apply = written.node("apply").or(given(node, "args").and_then(|args| given(args, "apply"))).cloned();
        if let Some(apply) = &apply {
            keywords::entries(apply, "'apply'")?;
            check_apply(apply).unwrap_or_else(|error| crate::warn_user!("{error}"));
        }
        let (outer, vars, origin) = (outer.clone(), keywords::variables(node)?, written.origin.clone());
        let is_public = self.loader.store.settings.private_role_vars == Some(false);
        Ok(Action::Include(Box::new(Include { of_role, is_public, options, apply, outer, vars, origin })))
    }

    pub(super) fn import(
        &mut self,
        node: &Node,
        entries: &[Entry],
        written: &Written,
        mut scope: Scope,
    ) -> Result<Vec<Step>, LoadError> {
        let name = written.short_name();
        for (keyword, key, _) in entries {
            if *keyword == "loop" || is_with(keyword) {
                let error = key.origin.error(format!("{name} cannot loop"));
                return Err(error.help(format!("use {}", name.replace("import", "include"))).into());
            } else if keywords::TASK_RESULTS.contains(keyword) || *keyword == "listen" {
                crate::warn_user!("'{keyword}' has no effect on {name} (at {})", key.origin);
            }
        }
        scope.unset(&["retries", "delay", "async", "poll"]);
        let at = |error: Diagnostic| error.at(&written.origin);
        let mut options = options(node, written, &scope, &[])?;
        if !options.values().all(Value::is_literal) {
            let help = "an import is read before any host is known: use play or extra variables, or an include";
            let kind = if name == "import_role" { LoadError::Unusable } else { LoadError::Syntax };
            let rendered = render(&options, &self.templar(&scope, &node.origin)?);
            options = rendered.map_err(|error| kind(at(error).help(help)))?;
        }
        if name == "import_role" {
            let public = self.loader.store.settings.private_role_vars != Some(true);
            let request = Request::from_options(&options, public).map_err(at)?;
            return Ok(self.role(&Use::included(&request, keywords::variables(node)?, &written.origin), scope)?.0);
        }
        let search =
            Search { scope: &scope, origin: &written.origin, playbook_folder: &self.stage.folder, is_import: true };
        let file = search.find(&options).map_err(at)?;
        self.task_file(&file, scope, &written.origin, LoadError::Syntax)
    }

    fn task_file(
        &mut self,
        file: &TaskFile,
        mut scope: Scope,
        origin: &Origin,
        if_no_list: fn(Diagnostic) -> LoadError,
    ) -> Result<Vec<Step>, LoadError> {
        let path = &file.path;
        if let Some(misplaced) = &file.misplaced {
            let error = origin.error(format!("the task file {} is where Ansible does not look", misplaced.display()));
            let help = format!("move it to {}, or write its path from that folder", path.display());
            return Err(LoadError::Unusable(error.help(help)));
        } else if !files::is_file(path) {
            let error = origin.error(format!("the task file {} was not found", path.display()));
            return Err(LoadError::Unusable(error.suggest_file(path)));
        }
        let root = self.loader.document(path)?;
        keywords::list(Some(&root), "a task file").map_err(if_no_list)?;
        scope.files.push(file.clone());
        scope.is_right_in_block = false;
        self.steps(Some(&root), &scope)
    }
}

/// As in Ansible, a mistake here stops the run only when the include is reached.
fn check_apply(apply: &Node) -> Result<(), Diagnostic> {
    keywords::check(apply, "'apply'", keywords::BLOCK, &[])
}

fn options(node: &Node, written: &Written, scope: &Scope, also: &[&str]) -> Result<Map, Diagnostic> {
    let name = written.short_name();
    let mut options = given(node, "args").and_then(|args| args.to_value().as_map().cloned()).unwrap_or_default();
    options.update(&written.arguments(Form::Words, &[])?);
    if name == "import_role" && options.get("apply").and_then(Value::as_map).is_some_and(|map| map.is_empty()) {
        options.remove("apply");
    }
    let (known, required): (&[&str], _) = match name.ends_with("_role") {
        true if scope.section == Section::Handlers => {
            return Err(written.origin.error(format!("a handler cannot be {name}")));
        }
        true => (ROLE_OPTIONS, ["name", "role"]),
        false => (&["file", FREE_FORM], ["file", FREE_FORM]),
    };
    if let Some(key) =
        options.keys().map(Value::to_string).find(|key| !known.contains(&&**key) && !also.contains(&&**key))
    {
        let key = if key == FREE_FORM { options.get(&key).map(Value::to_string).unwrap_or_default() } else { key };
        return Err(written
            .origin_of(&key)
            .error(format!("{name} has no option '{key}'"))
            .suggest(&key, known.iter().chain(also).copied()));
    }
    let is_wrong = |(key, value): &(&Value, &Value)| {
        (key.to_string().ends_with("_from") || !value.is_null() && ["name", "role"].contains(&&*key.to_string()))
            && value.type_name() != "str"
    };
    if let Some((key, _)) = options.iter().find(is_wrong) {
        return Err(written.origin_of(&key.to_string()).error(format!("'{key}' must be a name, as text")));
    }
    if required.iter().all(|key| options.get(key).is_none_or(Value::is_null)) {
        return Err(written.origin.error(format!("{name} needs a {}", required[0])));
    }
    Ok(options)
}

fn render(options: &Map, templar: &Templar) -> Result<Map, Diagnostic> {
    let rendered = templar.render(&options.clone().into()).map_err(|error| error.diagnostic)?;
    Ok(rendered.as_map().cloned().unwrap_or_default())
}
