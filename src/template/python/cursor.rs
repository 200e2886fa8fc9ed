//! Reads the small languages inside strings: patterns, escapes and format specifications.

#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text)
    }

    pub fn rest(&self) -> &'a str {
        self.0
    }

    pub fn peek(&self) -> Option<char> {
        self.0.chars().next()
    }

    pub fn next(&mut self) -> Option<char> {
        self.take_at_most(1, |_| true).chars().next()
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take_at_most(usize::MAX, wanted)
    }

    pub fn take_at_most(&mut self, count: usize, wanted: impl Fn(char) -> bool) -> &'a str {
        let length = self.0.chars().take(count).take_while(|next| wanted(*next)).map(char::len_utf8).sum();
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest;
        taken
    }

    /// The digits after `\x`, `\u` or `\U`, or the name after `\N`.
    pub fn code_point(&mut self, kind: char) -> Option<char> {
        let length = match kind {
            'N' => {
                let (character, length) = crate::yaml::key_value::named_character(self.0)?;
                self.0 = &self.0[length..];
                return Some(character);
            }
            'x' => 2,
            'u' => 4,
            _ => 8,
        };
        let digits = self.take_at_most(length, |next| next.is_ascii_hexdigit());
        char::from_u32(u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() == length)?)
    }
}
