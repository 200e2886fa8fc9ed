//! Prints the statements that bring in another template: `extends`, `include` and `import`.

use minijinja::machinery::ast::{Expr, Stmt};

use super::{IMPLICIT, Printer, names_in, span_of};
use crate::template::compile::{Mode, quote};
use crate::template::fault::Result;

impl<'a> Printer<'a> {
    pub(super) fn composition<'s>(&mut self, statement: &'s Stmt<'a>) -> Result<()> {
        self.recurses = true;
        // The parser drops `with context` and `without context`.
        let span = span_of(statement);
        let text = self.source.get(span.start_offset as usize..span.end_offset as usize).unwrap_or_default();
        let says = |word| text.split_whitespace().rev().take(2).eq(["context", word]);
        let (name, has_context, optional) = match statement {
            Stmt::Extends(extends) => (&extends.name, true, false),
            Stmt::Include(include) => (&include.name, !says("without"), include.ignore_missing),
            Stmt::Import(import) => (&import.expr, says("with"), false),
            Stmt::FromImport(import) => (&import.expr, says("with"), false),
            _ => return Ok(()),
        };
        // The other template may read any name, so a macro around this must close over all.
        self.mentioned.extend(self.assigned.iter().filter(|name| has_context && !IMPLICIT.contains(name)));
        let mode = match self.mode {
            _ if !has_context => "isolated",
            Mode::Isolated | Mode::Enclosed => "enclosed",
            _ => "included",
        };
        let template = format!("{}|locate({}, {optional})", self.expression(name)?, quote(mode));
        let bindings = match statement {
            Stmt::Import(import) => vec![(&import.name, String::new())],
            Stmt::FromImport(import) => {
                let binding = |(name, alias): &'s (Expr<'a>, Option<Expr<'a>>)| {
                    (alias.as_ref().unwrap_or(name), format!("|attribute({})", quote(&names_in(name).concat())))
                };
                import.names.iter().map(binding).collect()
            }
            Stmt::Extends(_) => {
                self.extends = true;
                self.out.push_str(&format!("{{% extends {template} %}}{{{{ none|begin_extension }}}}"));
                return Ok(());
            }
            _ => {
                self.out.push_str(&format!("{{% with %}}{{% include {template} %}}{{% endwith %}}"));
                return Ok(());
            }
        };
        self.has_macros = true;
        self.emit("none|begin_deferred");
        self.tag(&format!("import {template} as __import"));
        self.tag("set __import = __import|end_import");
        for (name, part) in bindings {
            let target = self.target(name)?;
            self.tag(&format!("set {target} = __import{part}"));
            self.imported.insert(target);
        }
        Ok(())
    }
}
