//! Delimiters and whitespace rules, from the `template` module's options and the `#jinja2:` header.

use minijinja::machinery::{ast, parse_expr};
use minijinja::syntax::SyntaxConfig;

use crate::source::Diagnostic;
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{Data, export_strictly};

const DELIMITERS: [(&str, &str); 8] = [
    ("block_start_string", "{%"),
    ("block_end_string", "%}"),
    ("variable_start_string", "{{"),
    ("variable_end_string", "}}"),
    ("comment_start_string", "{#"),
    ("comment_end_string", "#}"),
    ("line_statement_prefix", ""),
    ("line_comment_prefix", ""),
];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Syntax {
    /// In the order of [`DELIMITERS`].
    delimiters: [String; 8],
    trim_blocks: bool,
    lstrip_blocks: bool,
    keep_trailing_newline: bool,
    pub newline: &'static str,
}

impl Default for Syntax {
    fn default() -> Self {
        let delimiters = DELIMITERS.map(|(_, default)| default.to_owned());
        Self { delimiters, trim_blocks: true, lstrip_blocks: false, keep_trailing_newline: false, newline: "\n" }
    }
}

impl Syntax {
    pub fn set(&mut self, name: &str, value: &Data) -> Result<()> {
        let wrong = |wanted| Fault::new(format!("'{name}' must be {wanted}, not {}", value.repr()));
        let flag = || value.to_bool().ok_or_else(|| wrong("True or False"));
        match name {
            "trim_blocks" => self.trim_blocks = flag()?,
            "lstrip_blocks" => self.lstrip_blocks = flag()?,
            "keep_trailing_newline" => self.keep_trailing_newline = flag()?,
            "newline_sequence" => {
                let text = value.to_string().replace("\\r", "\r").replace("\\n", "\n");
                let known = ["\n", "\r", "\r\n"].into_iter().find(|known| *known == text);
                self.newline = known.ok_or_else(|| wrong(r"\n, \r or \r\n"))?;
            }
            _ if let Some(index) = DELIMITERS.iter().position(|(known, _)| *known == name) => {
                let unset = (value.is_null() && name.starts_with("line_")).then_some("");
                self.delimiters[index] = value.as_str().or(unset).ok_or_else(|| wrong("a string"))?.to_owned();
            }
            _ => {
                let names = DELIMITERS.iter().map(|(name, _)| *name).chain(["trim_blocks", "lstrip_blocks"]);
                return Err(Diagnostic::new(format!("'{name}' is not a template option")).suggest(name, names).into());
            }
        }
        Ok(())
    }

    /// Applies the header, if there is one, and returns the text after it.
    pub fn read_header<'a>(&mut self, text: &'a str) -> Result<&'a str> {
        let Some(rest) = text.strip_prefix("#jinja2:") else { return Ok(text) };
        let Some((header, body)) = rest.split_once('\n') else { fail!("the '#jinja2:' header must end in a newline") };
        for pair in header.split(',') {
            let Some((name, value)) = pair.split_once(':') else {
                fail!("'{}' in the '#jinja2:' header is not of the form 'name: value'", pair.trim());
            };
            let (name, value) = (name.trim(), value.trim());
            match parse_expr(value).map(|parsed| if let ast::Expr::Const(it) = parsed { Some(it) } else { None }) {
                Ok(Some(constant)) if value.starts_with(['T', 'F', 'N', '"', '\'']) => {
                    self.set(name, &export_strictly(&constant.value)?)?
                }
                _ => fail!("the value of '{name}' in the '#jinja2:' header must be True, False or in quotes"),
            }
        }
        Ok(body)
    }

    /// Whether the text has a header or anything that opens a tag.
    pub fn occurs_in(&self, text: &str) -> bool {
        let [block, _, variable, _, comment, ..] = &self.delimiters;
        text.starts_with("#jinja2:") || [block, variable, comment].iter().any(|open| text.contains(*open))
    }

    pub fn config(&self) -> Result<SyntaxConfig> {
        let [block, block_end, variable, variable_end, comment, comment_end, line, line_comment] =
            self.delimiters.clone();
        Ok(SyntaxConfig::builder()
            .block_delimiters(block, block_end)
            .variable_delimiters(variable, variable_end)
            .comment_delimiters(comment, comment_end)
            .line_statement_prefix(line)
            .line_comment_prefix(line_comment)
            .trim_blocks(self.trim_blocks)
            .lstrip_blocks(self.lstrip_blocks)
            .keep_trailing_newline(self.keep_trailing_newline)
            .build()?)
    }
}
