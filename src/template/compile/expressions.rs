//! Prints expressions as chains of hooks. Whatever is printed can be followed by `|hook`.

use std::collections::HashSet;

use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};

use super::reserved::RENAMED;
use super::statements::{Printer, SHOWN_LOOP};
use super::{Mode, quote};
use crate::python::plugins::Kind;
use crate::template::fault::{Fault, Result, fail, with_stack};
use crate::template::foreign;
use crate::template::machine::CALL;
use crate::template::object::{Python, Value, View};

impl<'a> Printer<'a> {
    pub(super) fn expression(&mut self, expression: &Expr<'a>) -> Result<String> {
        with_stack(0, || self.print(expression))
    }

    fn print(&mut self, expression: &Expr<'a>) -> Result<String> {
        Ok(match expression {
            Expr::Const(constant) => {
                self.check_spelling(constant)?;
                self.constant(&constant.value, self.mode == Mode::Condition)?
            }
            Expr::Var(variable) => self.variable(variable.id),
            Expr::GetAttr(access) => format!("{}|attribute({})", self.expression(&access.expr)?, quote(access.name)),
            Expr::GetItem(access) => {
                format!("{}|item({})", self.expression(&access.expr)?, self.expression(&access.subscript_expr)?)
            }
            Expr::Slice(slice) => {
                let bounds =
                    [&slice.start, &slice.stop, &slice.step].map(|bound| self.optional(bound.as_ref(), "none"));
                let bounds = bounds.into_iter().collect::<Result<Vec<_>>>()?.join(", ");
                format!("{}|slice({bounds})", self.expression(&slice.expr)?)
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => format!("{}|negation", self.expression(&unary.expr)?),
                UnaryOpKind::Neg => format!("{}|negative", self.expression(&unary.expr)?),
            },
            Expr::BinOp(binary) => self.binary(binary)?,
            Expr::Compare(chain) => {
                let mut operands = Vec::new();
                for link in &chain.ops {
                    operands.extend([quote(comparison(link.op)), self.expression(&link.expr)?]);
                }
                format!("{}|compare({})", self.expression(&chain.expr)?, operands.join(", "))
            }
            Expr::IfExpr(choice) => format!("({})", self.choice(choice)?),
            Expr::Filter(filter) => {
                self.require(Kind::Filter, filter.name)?;
                let input = self.optional(filter.expr.as_ref(), "")?;
                format!("{input}|filter({}{})", quote(filter.name), self.arguments(&filter.args, false)?)
            }
            Expr::Test(test) => {
                self.require(Kind::Test, test.name)?;
                let input = self.expression(&test.expr)?;
                format!("{input}|test({}{})", quote(test.name), self.arguments(&test.args, false)?)
            }
            Expr::Call(call) => self.call(call)?,
            Expr::List(list) => self.sequence(list.items.iter(), "list")?,
            Expr::Tuple(tuple) => self.sequence(tuple.items.iter(), "tuple")?,
            Expr::Map(map) => self.sequence(map.keys.iter().zip(&map.values).flat_map(<[_; 2]>::from), "dict")?,
        })
    }

    pub(super) fn optional(&mut self, expression: Option<&Expr<'a>>, otherwise: &str) -> Result<String> {
        expression.map_or_else(|| Ok(otherwise.to_owned()), |expression| self.expression(expression))
    }

    fn require(&self, kind: Kind, name: &str) -> Result<()> {
        if self.branches > 0 { Ok(()) } else { foreign::require(self.plugins, kind, name) }
    }

    /// minijinja reads some numbers that Jinja does not.
    fn check_spelling(&self, constant: &ast::Spanned<ast::Const>) -> Result<()> {
        let span = constant.span();
        let text = self.source.get(span.start_offset as usize..span.end_offset as usize).unwrap_or_default();
        let wrong = |cause| Fault::new(format!("syntax error in template: the number {text} {cause}"));
        match constant.value.view() {
            View::Int(number @ 1..) if matches!(text.as_bytes(), [b'0', b'0'..=b'9' | b'_', ..]) => {
                Err(wrong("starts with 0").help(format!("write {number}, or '{text}' in quotes for a file's mode")))
            }
            View::Int(_) | View::Float(_) if text.contains("__") => Err(wrong("has two '_' in a row")),
            View::Float(_) if text.ends_with('.') || text.contains(".e") => Err(wrong("has no digit after its point")),
            _ => Ok(()),
        }
    }

    fn constant(&self, value: &Value, may_hold_template: bool) -> Result<String> {
        Ok(match value.view() {
            View::Str(text) if may_hold_template && (text.contains("{{") || text.contains("{%")) => {
                format!("{}|embedded", quote(text))
            }
            View::Str(text) => quote(text),
            View::Float(number) if number.is_infinite() => "1e999".into(),
            View::Other => fail!("{value} is too large: integers have 128 bits"),
            _ => value.quoted()?,
        })
    }

    /// The machine holds only the template's own names; the hook looks further if it has none.
    fn variable(&mut self, name: &'a str) -> String {
        self.mentioned.insert(name);
        match self.mode {
            _ if self.hides(name) => format!("[][0]|variable({})", quote(name)),
            Mode::Included | Mode::Enclosed if name == "loop" && self.loops == 0 => {
                format!("{SHOWN_LOOP}|variable({})", quote(name))
            }
            Mode::Isolated if !self.assigned.contains(name) || name == "loop" && self.loops == 0 => {
                format!("[][0]|global({})", quote(name))
            }
            Mode::Isolated | Mode::Enclosed => format!("{name}|global({})", quote(name)),
            _ => format!("{name}|variable({})", quote(name.trim_start_matches(RENAMED))),
        }
    }

    fn sequence<'e>(&mut self, items: impl Iterator<Item = &'e Expr<'a>>, hook: &str) -> Result<String>
    where
        'a: 'e,
    {
        Ok(format!("[{}]|{hook}", items.map(|item| self.expression(item)).collect::<Result<Vec<_>>>()?.join(", ")))
    }

    fn binary(&mut self, binary: &ast::BinOp<'a>) -> Result<String> {
        let (hook, symbol) = match binary.op {
            BinOpKind::ScAnd => return self.logical(binary, " and "),
            BinOpKind::ScOr => return self.logical(binary, " or "),
            BinOpKind::Eq => ("compare", "=="),
            BinOpKind::Ne => ("compare", "!="),
            BinOpKind::Lt => ("compare", "<"),
            BinOpKind::Lte => ("compare", "<="),
            BinOpKind::Gt => ("compare", ">"),
            BinOpKind::Gte => ("compare", ">="),
            BinOpKind::In => ("compare", "in"),
            BinOpKind::Add => ("arithmetic", "+"),
            BinOpKind::Sub => ("arithmetic", "-"),
            BinOpKind::Mul => ("arithmetic", "*"),
            BinOpKind::Div => ("arithmetic", "/"),
            BinOpKind::FloorDiv => ("arithmetic", "//"),
            BinOpKind::Rem => ("arithmetic", "%"),
            BinOpKind::Pow => ("arithmetic", "**"),
            BinOpKind::Concat => ("arithmetic", "~"),
        };
        Ok(format!("{}|{hook}(\"{symbol}\", {})", self.expression(&binary.left)?, self.expression(&binary.right)?))
    }

    /// A chain gets one pair of parentheses, since the parser limits their depth.
    fn logical(&mut self, mut binary: &ast::BinOp<'a>, word: &str) -> Result<String> {
        let mut operands = vec![self.expression(&binary.right)?];
        while let Expr::BinOp(left) = &binary.left
            && std::mem::discriminant(&left.op) == std::mem::discriminant(&binary.op)
        {
            operands.push(self.expression(&left.right)? + "|defined");
            binary = left;
        }
        operands.push(self.expression(&binary.left)? + "|defined");
        operands.reverse();
        Ok(format!("({})", operands.join(word)))
    }

    fn choice(&mut self, choice: &ast::IfExpr<'a>) -> Result<String> {
        self.branches += 1;
        let (value, test) = (self.expression(&choice.true_expr)?, self.expression(&choice.test_expr)?);
        let otherwise = match &choice.false_expr {
            Some(Expr::IfExpr(next)) => with_stack(0, || self.choice(next))?,
            other => self.optional(other.as_ref(), "none|blank")?,
        };
        self.branches -= 1;
        Ok(format!("{value} if {test}|defined else {otherwise}"))
    }

    pub(super) fn call(&mut self, call: &ast::Call<'a>) -> Result<String> {
        // These three are the machine's own, and write to its output.
        let rendering = match (&call.expr, &call.args[..]) {
            (Expr::Var(function), []) if function.id == "super" => "super()".to_owned(),
            (Expr::Var(function), [CallArg::Pos(items)]) if function.id == "loop" && !self.hides("loop") => {
                format!("loop({}|iterate)", self.expression(items)?)
            }
            (Expr::GetAttr(block), []) if matches!(&block.expr, Expr::Var(owner) if owner.id == "self") => {
                format!("self.{}()", block.name)
            }
            (function, arguments) => {
                let is_lookup = matches!(function, Expr::Var(name) if ["lookup", "query", "q"].contains(&name.id));
                return Ok(format!("{CALL}({}{})", self.expression(function)?, self.arguments(arguments, is_lookup)?));
            }
        };
        Ok(format!("[none|begin_capture, {rendering}]|end_capture"))
    }

    /// Each argument with a comma before it.
    fn arguments(&mut self, arguments: &[CallArg<'a>], are_terms: bool) -> Result<String> {
        let mut names = HashSet::new();
        let print = |(place, argument): (usize, &CallArg<'a>)| {
            Ok(match argument {
                CallArg::Kwarg(name, _) if !names.insert(*name) => fail!("the argument '{name}' is given twice"),
                CallArg::Pos(term) if are_terms && place > 0 => format!(", {}", self.term(term)?),
                CallArg::Pos(value) => format!(", {}", self.expression(value)?),
                CallArg::Kwarg(name, value) => format!(", {name}={}", self.expression(value)?),
                CallArg::PosSplat(values) => format!(", *{}|iterate", self.expression(values)?),
                CallArg::KwargSplat(values) => format!(", **{}|defined", self.expression(values)?),
            })
        };
        arguments.iter().enumerate().map(print).collect()
    }

    /// Ansible still renders the constant in `lookup('file', '{{ folder }}/name')`.
    fn term(&mut self, term: &Expr<'a>) -> Result<String> {
        match term {
            Expr::Const(constant) => self.constant(&constant.value, true),
            Expr::List(list) => {
                let terms = list.items.iter().map(|term| self.term(term)).collect::<Result<Vec<_>>>()?;
                Ok(format!("[{}]|list", terms.join(", ")))
            }
            Expr::Map(map) => {
                let entry = |(key, value)| Ok(format!("{}, {}", self.expression(key)?, self.term(value)?));
                let entries = map.keys.iter().zip(&map.values).map(entry).collect::<Result<Vec<_>>>()?;
                Ok(format!("[{}]|dict", entries.join(", ")))
            }
            other => self.expression(other),
        }
    }
}

fn comparison(operator: CompareOpKind) -> &'static str {
    match operator {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}
