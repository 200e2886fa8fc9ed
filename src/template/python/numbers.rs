//! Python's `int()` and `float()` of text, and its `round()`.

use std::borrow::Cow;

use super::strings::is_number;

/// With ASCII's digits for those of other scripts, which Unicode keeps in rows from 0 to 9.
fn with_ascii_digits(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let is_digit = |it: &char| it.is_numeric() && is_number(it.encode_utf8(&mut [0; 4]), r"\d").unwrap_or(false);
    let plain = |character| match ('\0'..=character).rev().take_while(is_digit).count() {
        0 => character,
        place => char::from(b'0' + ((place - 1) % 10) as u8),
    };
    text.chars().map(plain).collect()
}

/// Single underscores may stand between digits.
fn without_underscores(text: &str) -> Option<String> {
    let is_digit = |character: char| character.is_ascii_alphanumeric();
    let parts: Vec<&str> = text.split('_').collect();
    parts.windows(2).all(|pair| pair[0].ends_with(is_digit) && pair[1].starts_with(is_digit)).then(|| parts.concat())
}

/// A `base` of 0 is read from the prefix.
pub fn parse_int(text: &str, base: u32) -> Option<i128> {
    let text = without_underscores(&with_ascii_digits(text.trim()))?.to_lowercase();
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        digits.strip_prefix(prefix).filter(|_| base == 0 || base == radix).map(|digits| (digits, radix))
    });
    let (digits, radix) = prefixed.unwrap_or((digits, if base == 0 { 10 } else { base }));
    let is_valid = (2..=36).contains(&radix) && !digits.starts_with(['+', '-']);
    is_valid.then(|| i128::from_str_radix(&format!("{sign}{digits}"), radix).ok())?
}

pub fn parse_float(text: &str) -> Option<f64> {
    without_underscores(&with_ascii_digits(text.trim()))?.parse().ok()
}

/// Rounds the exact binary value, ties to even.
pub fn round(number: f64, digits: i32) -> f64 {
    match usize::try_from(digits) {
        Ok(digits) => format!("{number:.0$}", digits.min(330)).parse().unwrap_or(number),
        Err(_) => {
            let unit = 10_f64.powi(-digits.max(-308));
            (number / unit).round_ties_even() * unit
        }
    }
}
