//! From Ansible's Jinja to a program for minijinja, once per text and run.
//!
//! A template is parsed and printed again with every operation as a hook: `a.b + 1` becomes
//! `a|variable("a")|attribute("b")|arithmetic("+", 1)`. It is printed, not patched, because
//! minijinja loads an included template only from source. Lines keep their numbers.

mod expressions;
mod mentions;
mod mistakes;
mod repair;
mod reserved;
mod statements;
mod syntax;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use mentions::{Mention, mentions};
use minijinja::Environment;
use minijinja::machinery::{ast, parse};
use parking_lot::RwLock;
pub use reserved::RENAMED;
use statements::Printer;
pub use syntax::Syntax;

use super::fault::{Fault, Result, fail, with_stack};
use super::machine;
use super::position::Place;
use crate::python::plugins::Plugins;
use crate::settings::Settings;
use crate::source::Source;

/// A chain such as `a + b + c + ...` is a tree as deep as it is long.
const STACK_PER_BYTE: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    /// A string in a playbook or a variable. In its `{{ }}`, backslashes stand for themselves.
    Template,
    Expression,
    /// An expression whose string constants may hold templates.
    Condition,
    File,
    Included,
    /// Imported without context: it sees no variables but its own.
    Isolated,
    /// Included by an isolated template, whose names it sees too.
    Enclosed,
}

pub struct Program {
    /// What minijinja knows it as.
    pub name: String,
    /// Set if the whole template is `{{ variable }}`, which needs no machine.
    pub variable: Option<String>,
    pub syntax: Syntax,
    /// Those at the end of the source. The output gets back as many as it lost.
    pub final_newlines: usize,
    /// As in Ansible, a `#jinja2:` header does not change these.
    pub final_newline: &'static str,
    /// Whether it can recurse inside minijinja, by including templates or calling blocks.
    pub recurses: bool,
    /// Whether it defines or imports any.
    pub has_macros: bool,
    /// Set if it names `hostvars`.
    pub results: Option<machine::reuse::Results>,
    place: Place,
    header_lines: usize,
    printed: String,
}

impl Program {
    pub fn locate(&self, fault: Fault, line: usize) -> Fault {
        self.place.locate(fault, line + self.header_lines)
    }
}

#[derive(PartialEq, Eq, Hash)]
struct FileKey {
    path: PathBuf,
    text: String,
    syntax: Syntax,
    mode: Mode,
}

pub struct Programs {
    pub environment: Environment<'static>,
    plugins: Arc<Plugins>,
    settings: Arc<Settings>,
    /// A program's name is its index here.
    all: Arc<RwLock<Vec<Arc<Program>>>>,
    inline: RwLock<HashMap<Mode, HashMap<String, Arc<Program>>>>,
    files: RwLock<HashMap<FileKey, Arc<Program>>>,
}

impl Programs {
    pub fn new(plugins: Arc<Plugins>, settings: Arc<Settings>) -> Self {
        let all = Arc::<RwLock<Vec<Arc<Program>>>>::default();
        let (mut environment, known) = (machine::environment(), all.clone());
        environment.set_loader(move |name| Ok(by_name(&known.read(), name).map(|program| program.printed.clone())));
        Self { environment, plugins, settings, all, inline: RwLock::default(), files: RwLock::default() }
    }

    pub fn named(&self, name: &str) -> Option<Arc<Program>> {
        by_name(&self.all.read(), name)
    }

    pub fn inline(&self, text: &str, mode: Mode) -> Result<Arc<Program>> {
        if let Some(program) = self.inline.read().get(&mode).and_then(|known| known.get(text)) {
            return Ok(program.clone());
        }
        let program = self.compile(text, Syntax::default(), mode, Place::Inline(text.into()))?;
        self.inline.write().entry(mode).or_default().insert(text.to_owned(), program.clone());
        Ok(program)
    }

    pub fn file(&self, path: &Path, text: String, syntax: Syntax) -> Result<Arc<Program>> {
        self.cached(FileKey { path: path.into(), text, syntax, mode: Mode::File })
    }

    pub fn included(&self, path: &Path, text: String, syntax: Syntax, mode: Mode) -> Result<Arc<Program>> {
        self.cached(FileKey { path: path.into(), text, syntax, mode })
    }

    /// The text is part of the key, because a task may rewrite a template during the run.
    fn cached(&self, key: FileKey) -> Result<Arc<Program>> {
        if let Some(program) = self.files.read().get(&key) {
            return Ok(program.clone());
        }
        let secret = crate::files::read(&key.path).is_ok_and(|bytes| crate::vault::is_encrypted(&bytes));
        let source = Arc::new(Source { path: key.path.clone(), text: key.text.clone(), secret });
        let program = self.compile(&key.text, key.syntax.clone(), key.mode, Place::File(source))?;
        self.files.write().insert(key, program.clone());
        Ok(program)
    }

    fn compile(&self, text: &str, syntax: Syntax, mode: Mode, place: Place) -> Result<Arc<Program>> {
        with_stack(text.len().min(1 << 18) * STACK_PER_BYTE, || {
            let mut program = translate(text, syntax, mode, place, self)?;
            let mut all = self.all.write();
            program.name = all.len().to_string();
            let program = Arc::new(program);
            all.push(program.clone());
            drop(all);
            if program.variable.is_none() {
                self.environment.get_template(&program.name)?;
            }
            Ok(program)
        })
    }
}

fn by_name(all: &[Arc<Program>], name: &str) -> Option<Arc<Program>> {
    all.get(name.parse::<usize>().ok()?).cloned()
}

fn translate(text: &str, mut syntax: Syntax, mode: Mode, place: Place, programs: &Programs) -> Result<Program> {
    let final_newline = syntax.newline;
    let is_expression = matches!(mode, Mode::Expression | Mode::Condition);
    let body = match mode {
        Mode::Template | Mode::File => syntax.read_header(text).map_err(|fault| place.locate(fault, 1))?,
        _ => text,
    };
    let header_lines = usize::from(body.len() < text.len());
    let at_line = |fault, line| place.locate(fault, line + header_lines);
    let final_newlines = if is_expression { 0 } else { body.len() - body.trim_end_matches('\n').len() };
    let body = if is_expression { format!("{{{{ {body} }}}}") } else { body.replace("\r\n", "\n").replace('\r', "\n") };

    let config = syntax.config()?;
    let body = repair::repair(&body, &config, mode == Mode::Template).map_err(|fault| at_line(fault, 1))?;
    let tree = parse(&body, "", config.clone()).map_err(|error| {
        let (mut fault, line) = mistakes::explain(&body, &config, error);
        if is_expression && text.contains("{{") {
            fault = fault.help("this is an expression already: name variables without {{ }}");
        }
        at_line(fault, line)
    })?;
    let ast::Stmt::Template(template) = &tree else { fail!("this is not a template") };
    let only_expression = match &template.children[..] {
        [ast::Stmt::EmitExpr(emit)] => Some(&emit.expr),
        _ if is_expression => fail!("syntax error in template: unexpected '}}}}' in an expression"),
        _ => None,
    };
    if is_expression && matches!(only_expression, Some(ast::Expr::Tuple(_))) && !text.trim_start().starts_with('(') {
        fail!("syntax error in template: an expression ends at a comma");
    }
    let variable = match only_expression {
        Some(ast::Expr::Var(variable)) if matches!(place, Place::Inline(_)) => Some(variable.id.to_owned()),
        _ => None,
    };

    let mut printer = Printer::new(&body, &syntax, mode, &programs.plugins, &programs.settings.jinja_extensions);
    let printed = printer.template(&template.children).map_err(|fault| at_line(fault, printer.line))?;
    let Printer { recurses, has_macros, .. } = printer;
    Ok(Program {
        name: String::new(),
        variable,
        syntax,
        final_newlines,
        final_newline,
        recurses,
        has_macros,
        results: text.contains("hostvars").then(Default::default),
        place,
        header_lines,
        printed,
    })
}

/// A string constant in minijinja's syntax.
fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r"))
}
