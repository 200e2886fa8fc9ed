//! Sizes as people write them, such as `10M` or `1.5 GB`.

/// By power of 1,024: the letter, and the start of the word.
pub const SIZE_PREFIXES: [(&str, &str); 9] = [
    ("B", ""),
    ("K", "kilo"),
    ("M", "mega"),
    ("G", "giga"),
    ("T", "tera"),
    ("P", "peta"),
    ("E", "exa"),
    ("Z", "zetta"),
    ("Y", "yotta"),
];

/// A whole number of bytes or bits. `Mb` is only a unit of bits, and `MB` only one of bytes.
pub fn parse_size(text: &str, default_unit: &str, in_bits: bool) -> Option<f64> {
    let (digits, unit) = text.split_at(text.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(text.len()));
    let unit = if unit.trim().is_empty() { default_unit } else { unit.trim() };
    let (letter, word) = if in_bits { ("b", "bit") } else { ("B", "byte") };
    let names_it = |(prefix, name): &(&str, &str)| {
        unit.eq_ignore_ascii_case(prefix)
            || (!name.is_empty() && unit == [prefix, letter].concat())
            || unit.eq_ignore_ascii_case(&[name, word].concat())
    };
    let power = SIZE_PREFIXES.iter().position(names_it)?;
    Some((digits.parse::<f64>().ok()? * 1024_f64.powi(power as i32)).round_ties_even())
}
