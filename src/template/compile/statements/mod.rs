//! Prints a template's statements. Literal text becomes string constants, so that nothing in it can
//! be taken for a tag, and newlines go inside the tags, where they keep the line numbers.

mod composition;

use std::collections::HashSet;

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, Expr, Stmt};

use super::repair::PRINT;
use super::reserved::RENAMED;
use super::{Mode, Syntax, quote};
use crate::python::plugins::Plugins;
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::Imported;

/// Jinja's extensions, each under its two names.
const EXPRESSION_STATEMENTS: [&str; 2] = ["jinja2.ext.do", "jinja2.ext.ExprStmtExtension"];
const LOOP_CONTROLS: [&str; 2] = ["jinja2.ext.loopcontrols", "jinja2.ext.LoopControlExtension"];
/// The prefix under which a name keeps the value that it had before a loop.
const OUTSIDE: &str = "__outside_";
/// The `loop` that another template sees.
pub(super) const SHOWN_LOOP: &str = "__shown_loop";
/// The names that loops and macros bind by themselves.
const IMPLICIT: [&str; 4] = ["loop", "caller", "varargs", "kwargs"];

pub struct Printer<'a> {
    pub(super) source: &'a str,
    syntax: &'a Syntax,
    pub(super) mode: Mode,
    pub(super) plugins: &'a Plugins,
    extensions: &'a [String],
    out: String,
    pub line: usize,
    pub recurses: bool,
    pub has_macros: bool,
    extends: bool,
    /// How many conditions enclose this point. Jinja overlooks an unknown filter in a branch not taken.
    pub(super) branches: usize,
    /// The variables of the loops that enclose this point, inside the nearest block.
    loop_variables: Vec<&'a str>,
    /// Those of them that a block must see as they were before the outermost loop.
    hidden_from_blocks: Vec<&'a str>,
    /// Whether this point is in a block that does not see the `loop` around it.
    is_loop_hidden: bool,
    /// How many loops of this template enclose this point, across blocks.
    pub(super) loops: usize,
    /// How many `set` and `filter` blocks do.
    deferrals: usize,
    /// The names that only an import has bound.
    imported: HashSet<String>,
    pub(super) assigned: HashSet<&'a str>,
    pub(super) mentioned: HashSet<&'a str>,
}

impl<'a> Printer<'a> {
    pub fn new(
        source: &'a str,
        syntax: &'a Syntax,
        mode: Mode,
        plugins: &'a Plugins,
        extensions: &'a [String],
    ) -> Self {
        Self {
            source,
            syntax,
            mode,
            plugins,
            extensions,
            out: String::new(),
            line: 1,
            recurses: false,
            has_macros: false,
            extends: false,
            branches: 0,
            loop_variables: Vec::new(),
            hidden_from_blocks: Vec::new(),
            is_loop_hidden: false,
            loops: 0,
            deferrals: 0,
            imported: HashSet::new(),
            assigned: HashSet::from(IMPLICIT),
            mentioned: HashSet::new(),
        }
    }

    pub fn template(&mut self, statements: &[Stmt<'a>]) -> Result<String> {
        self.body(statements)?;
        // The first pass has learnt which names are the template's own.
        if self.mode == Mode::Isolated || self.recurses {
            (self.out, self.line) = (String::new(), 1);
            self.body(statements)?;
        }
        if !self.imported.is_empty() {
            let names = Vec::from_iter(self.imported.iter().map(|name| quote(name))).join(", ");
            self.tag(&format!("set {} = [{names}]", Imported::WITHHELD));
        }
        if self.extends {
            self.out.push_str("{{ none|end_extension }}");
        }
        Ok(std::mem::take(&mut self.out))
    }

    fn body(&mut self, statements: &[Stmt<'a>]) -> Result<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    /// What has a scope of its own is checked even in a branch that is not taken.
    fn scoped<T>(&mut self, print: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::take(&mut self.branches);
        let printed = print(self);
        self.branches = outer;
        printed
    }

    fn move_to(&mut self, span: Span) {
        let line = usize::from(span.start_line);
        if line > self.line {
            self.out.extend(["{#", &"\n".repeat(line - self.line), "#}"]);
            self.line = line;
        }
    }

    fn tag(&mut self, text: &str) {
        self.out.extend(["{% ", text, " %}"]);
    }

    fn emit(&mut self, expression: &str) {
        self.out.extend(["{{ ", expression, " }}"]);
    }

    fn enclose(&mut self, open: &str, body: &[Stmt<'a>], close: &str) -> Result<()> {
        self.tag(open);
        self.scoped(|this| this.body(body))?;
        self.tag(close);
        Ok(())
    }

    fn deferred(&mut self, open: &str, body: &[Stmt<'a>], close: &str) -> Result<()> {
        self.emit("none|begin_deferred");
        self.deferrals += 1;
        self.enclose(open, body, close)?;
        self.deferrals -= 1;
        Ok(())
    }

    fn statement(&mut self, statement: &Stmt<'a>) -> Result<()> {
        self.move_to(span_of(statement));
        match statement {
            Stmt::Template(template) => self.body(&template.children)?,
            Stmt::EmitRaw(text) => self.emit(&quote(&text.raw.replace('\n', self.syntax.newline))),
            Stmt::EmitExpr(emit) => {
                let value = self.expression(&emit.expr)?;
                // A fault that is kept for later must know its place.
                let may_be_kept =
                    self.deferrals > 0 || matches!(self.mode, Mode::Included | Mode::Isolated | Mode::Enclosed);
                self.emit(&if may_be_kept { format!("{value}|on_line({})", self.line) } else { value });
            }
            Stmt::IfCond(condition) => self.condition(condition)?,
            Stmt::ForLoop(repeat) => self.for_loop(repeat)?,
            Stmt::Set(set) => {
                let unpacking = if matches!(set.target, Expr::List(_)) { "|iterate" } else { "" };
                let (target, value) = (self.target(&set.target)?, self.expression(&set.expr)?);
                self.tag(&format!("set {target} = {value}{unpacking}"));
                self.imported.remove(&target);
                if target.strip_prefix(RENAMED) == Some("loop") {
                    self.tag(&format!("set {SHOWN_LOOP} = {target}"));
                }
            }
            Stmt::SetBlock(set) => {
                let target = self.target(&set.target)?;
                let filters = self.scoped(|this| this.optional(set.filter.as_ref(), ""))?;
                self.deferred(&format!("set {target} |end_capture{filters}"), &set.body, "endset")?;
            }
            Stmt::FilterBlock(block) => {
                let filters = self.scoped(|this| this.expression(&block.filter))?;
                self.deferred(&format!("filter end_capture{filters}"), &block.body, "endfilter")?;
            }
            Stmt::WithBlock(with) => {
                // As one assignment, because no value may see the names that are being bound.
                let (mut targets, mut values) = (String::new(), String::new());
                for (target, value) in &with.assignments {
                    targets.push_str(&(self.target(target)? + ", "));
                    values.push_str(&(self.expression(value)? + ", "));
                }
                self.enclose(&format!("with ({targets}) = [{values}]"), &with.body, "endwith")?;
            }
            // Ansible never escapes, whatever this asks for.
            Stmt::AutoEscape(block) => self.scoped(|this| this.body(&block.body))?,
            Stmt::Block(block) => self.block(block)?,
            Stmt::Macro(declaration) => {
                self.has_macros = true;
                self.assigned.insert(declaration.name);
                self.imported.remove(declaration.name);
                self.callable(declaration, |parameters| format!("macro {}({parameters})", declaration.name))?;
                self.tag("endmacro");
            }
            Stmt::CallBlock(block) => {
                let call = self.call(&block.call)?;
                self.callable(&block.macro_decl, |parameters| format!("call({parameters}) {call}"))?;
                self.tag("endcall");
            }
            Stmt::Do(action) => self.print_or_do(&action.call)?,
            Stmt::Continue(_) | Stmt::Break(_) => {
                let word = if matches!(statement, Stmt::Break(_)) { "break" } else { "continue" };
                self.require_extension(word, LOOP_CONTROLS)?;
                self.tag(word);
            }
            Stmt::Extends(_) | Stmt::Include(_) | Stmt::Import(_) | Stmt::FromImport(_) => {
                self.composition(statement)?
            }
        }
        Ok(())
    }

    fn print_or_do(&mut self, call: &ast::Call<'a>) -> Result<()> {
        let (word, hook) = match &call.expr {
            Expr::Var(function) if function.id == PRINT => ("print", ""),
            _ => self.require_extension("do", EXPRESSION_STATEMENTS).map(|()| ("do", "|discard"))?,
        };
        for argument in &call.args {
            let ast::CallArg::Pos(value) = argument else { fail!("'{word}' takes only expressions") };
            let value = self.expression(value)?;
            self.emit(&(value + hook));
        }
        Ok(())
    }

    fn require_extension(&self, word: &str, names: [&str; 2]) -> Result<()> {
        if self.extensions.iter().any(|enabled| names.contains(&enabled.replace(':', ".").as_str())) {
            return Ok(());
        }
        let cause = Fault::new(format!("syntax error in template: '{word}' needs a Jinja extension that is off"));
        Err(cause.help(format!("add {} to 'jinja2_extensions' under [defaults] in ansible.cfg", names[0])))
    }

    fn condition(&mut self, mut condition: &ast::IfCond<'a>) -> Result<()> {
        self.branches += 1;
        let mut keyword = "if";
        loop {
            let test = self.expression(&condition.expr)?;
            self.tag(&format!("{keyword} {test}|defined"));
            self.body(&condition.true_body)?;
            let [Stmt::IfCond(next)] = &condition.false_body[..] else { break };
            self.move_to(next.span());
            (condition, keyword) = (next, "elif");
        }
        self.tag("else");
        self.body(&condition.false_body)?;
        self.tag("endif");
        self.branches -= 1;
        Ok(())
    }

    fn for_loop(&mut self, repeat: &ast::ForLoop<'a>) -> Result<()> {
        let (target, items) = (self.target(&repeat.target)?, self.expression(&repeat.iter)?);
        let unpacks = matches!(repeat.target, Expr::List(_));
        let test = self.scoped(|this| this.optional(repeat.filter_expr.as_ref(), ""))?;
        let test = if test.is_empty() { test } else { format!(" if {test}|defined") };
        let recursive = if repeat.recursive { " recursive" } else { "" };
        let start = self.out.len();
        self.tag(&format!("for {target} in {items}|walk({unpacks}){test}{recursive}"));
        let outer = self.loop_variables.len();
        self.loop_variables.extend(names_in(&repeat.target));
        self.loop_body(repeat)?;
        self.loop_variables.truncate(outer);
        let hidden = if outer == 0 { std::mem::take(&mut self.hidden_from_blocks) } else { Vec::new() };
        self.enclose("else", &repeat.else_body, "endfor")?;
        if !hidden.is_empty() {
            let kept = Vec::from_iter(hidden.iter().map(|name| format!("{OUTSIDE}{name} = {name}")));
            self.out.insert_str(start, &format!("{{% with {} %}}", kept.join(", ")));
            self.tag("endwith");
        }
        Ok(())
    }

    /// Jinja makes a `loop` only where the body names it, so an included template may see an outer one, or none.
    fn loop_body(&mut self, repeat: &ast::ForLoop<'a>) -> Result<()> {
        let (start, was_named) = (self.out.len(), self.mentioned.remove("loop"));
        self.loops += 1;
        self.scoped(|this| this.body(&repeat.body))?;
        self.loops -= 1;
        if self.recurses && (repeat.recursive || self.mentioned.contains("loop")) {
            self.out.insert_str(start, &format!("{{% set {SHOWN_LOOP} = loop %}}"));
        }
        self.mentioned.extend(was_named.then_some("loop"));
        Ok(())
    }

    fn block(&mut self, block: &ast::Spanned<ast::Block<'a>>) -> Result<()> {
        self.recurses = true;
        // The parser drops `scoped`, and shows a loop's variables to every block.
        let mut words = self.source.get(block.span().start_offset as usize..).unwrap_or_default().split_whitespace();
        let is_scoped = words.nth(2).is_some_and(|word| word.starts_with("scoped"));
        self.mentioned.extend(is_scoped.then_some("loop"));
        let (outer, was_hidden) = (std::mem::take(&mut self.loop_variables), self.is_loop_hidden);
        let hidden = if is_scoped { &[][..] } else { &outer[..] };
        if !outer.is_empty() {
            self.is_loop_hidden = !is_scoped;
        }
        if !hidden.is_empty() {
            let bindings = Vec::from_iter(hidden.iter().map(|name| format!("{name} = {OUTSIDE}{name}")));
            self.tag(&format!("with {}", bindings.join(", ")));
        }
        let earlier = std::mem::take(&mut self.hidden_from_blocks);
        let (required, body) = if block.required { (" required", &[][..]) } else { ("", &block.body[..]) };
        self.enclose(&format!("block {}{required}", block.name), body, "endblock")?;
        if !hidden.is_empty() {
            self.tag("endwith");
        }
        self.hidden_from_blocks = [&earlier, hidden].concat();
        (self.loop_variables, self.is_loop_hidden) = (outer, was_hidden);
        Ok(())
    }

    pub(super) fn hides(&self, name: &str) -> bool {
        name == "loop" && self.is_loop_hidden && self.loop_variables.is_empty()
    }

    fn target(&mut self, target: &Expr<'a>) -> Result<String> {
        Ok(match target {
            Expr::Var(variable) => {
                self.assigned.insert(variable.id);
                variable.id.to_owned()
            }
            Expr::GetAttr(attribute) if let Expr::Var(namespace) = &attribute.expr => {
                self.mentioned.insert(namespace.id);
                format!("{}.{}", namespace.id, attribute.name)
            }
            Expr::List(names) => {
                format!(
                    "({})",
                    names.items.iter().map(|name| Ok(self.target(name)? + ",")).collect::<Result<String>>()?
                )
            }
            other => fail!("cannot assign to a {}", other.description()),
        })
    }

    /// A macro or a call block, up to its closing tag. The body fills in absent arguments itself:
    /// a default may use the arguments before it, and one without must not fall through to a variable.
    fn callable(&mut self, declaration: &ast::Macro<'a>, opening: impl Fn(String) -> String) -> Result<()> {
        let (start, outer) = (self.out.len(), std::mem::take(&mut self.mentioned));
        let mut parameters = declaration.args.iter().map(|name| self.target(name)).collect::<Result<Vec<_>>>()?;
        let required = parameters.len().saturating_sub(declaration.defaults.len());
        for (index, name) in parameters.iter().enumerate() {
            let default = index.checked_sub(required).and_then(|index| declaration.defaults.get(index));
            let default = self.scoped(|this| this.optional(default, &format!("{}|not_given", quote(name))))?;
            self.out.push_str(&format!("{{% if {name}|absent %}}{{% set {name} = {default} %}}{{% endif %}}"));
        }
        self.scoped(|this| this.body(&declaration.body))?;
        for catch_all in ["varargs", "kwargs"] {
            if self.mentioned.remove(catch_all) && !parameters.iter().any(|name| name == catch_all) {
                parameters.push(catch_all.into());
            }
        }
        // minijinja closes over only the names that are read before the body assigns to them.
        self.mentioned.retain(|name| !["loop", "caller", "self"].contains(name));
        let names = Vec::from_iter(self.mentioned.iter().copied()).join(", ");
        let opening = opening(parameters.join(", "));
        self.out.insert_str(start, &format!("{{% {opening} %}}{{% if false %}}{{{{ [{names}] }}}}{{% endif %}}"));
        self.mentioned.extend(outer);
        Ok(())
    }
}

fn names_in<'a>(target: &Expr<'a>) -> Vec<&'a str> {
    match target {
        Expr::Var(variable) => vec![variable.id],
        Expr::List(targets) => targets.items.iter().flat_map(names_in).collect(),
        _ => Vec::new(),
    }
}

fn span_of(statement: &Stmt) -> Span {
    macro_rules! spans {
        ($($kind:ident)+) => { match statement { $(Stmt::$kind(node) => node.span(),)+ } };
    }
    spans!(Template EmitExpr EmitRaw ForLoop IfCond WithBlock Set SetBlock AutoEscape FilterBlock Block Import
        FromImport Extends Include Macro CallBlock Continue Break Do)
}
