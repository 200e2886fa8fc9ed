//! Text from hosts stays text, wherever it is shown. Also the phrases that all reports share.

use std::fmt::Write as _;
use std::time::Duration;

use crate::inventory::HostName;

/// What CI servers obey anywhere in a line of a log.
const MARKERS: [&str; 3] = ["##[", "##vso[", "##teamcity["];
const NAMED_HOSTS: usize = 8;

/// Escapes what could move the cursor, retitle the window, or hide or reverse a line.
/// Inside a JSON string, each escape stands for what it replaces.
pub fn printable(text: &str) -> impl std::fmt::Display {
    let reorders = |character| matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    std::fmt::from_fn(move |out| {
        text.chars().try_for_each(|character| match character {
            '\n' | '\t' => out.write_char(character),
            '\r' => out.write_str("\\r"),
            _ if character.is_control() || reorders(character) => write!(out, "\\u{:04x}", u32::from(character)),
            _ => out.write_char(character),
        })
    })
}

/// As [`printable`], and no line is a command to a CI server. That is not left to the environment,
/// which does not reach a run inside a container.
pub fn inert(text: &str) -> String {
    let mut text = printable(text).to_string();
    if text.contains("##") {
        text = MARKERS.iter().fold(text, |text, marker| text.replace(marker, &format!("#\\u0023{}", &marker[2..])));
    }
    if text.contains("::") {
        let defused = |line: &str| if is_command(line) { line.replacen("::", ":\\u003a", 1) } else { line.into() };
        text = text.split_inclusive('\n').map(defused).collect();
    }
    text
}

/// GitHub's `::name ...::`, which an IPv6 address is not.
fn is_command(line: &str) -> bool {
    let rest = line.trim_start_matches(|character: char| !character.is_ascii_graphic()).strip_prefix("::");
    rest.is_some_and(|rest| !rest.starts_with(|first: char| first.is_ascii_digit()) && rest.contains("::"))
}

pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" ")).to_string()
}

pub fn shortened(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1} s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds} s"),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// The first few by name, and how many more there are.
pub fn some_of<'a>(hosts: impl IntoIterator<Item = &'a HostName>) -> String {
    let mut names: Vec<&str> = hosts.into_iter().map(|host| &**host).collect();
    names.sort_unstable();
    match names.split_at_checked(NAMED_HOSTS) {
        Some((named, rest @ [_, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn commands_are_defused_and_addresses_are_not() {
        assert_eq!(inert("a\n \u{a0}::error::b"), "a\n \u{a0}:\\u003aerror::b");
        assert_eq!(inert("a ###[error]b\r::x::"), "a ##\\u0023[error]b\\r::x::");
        let hosts = "::1 localhost\n::ffff:10.0.0.1 mapped\nff02::1 all ff02::2\n::1 ::2\n## [a]";
        assert_eq!(inert(hosts), hosts);
    }

    proptest! {
        #[test]
        fn json_keeps_its_meaning(text in "(::|##|\\[|vso|\\\\|e|\u{9b}|\u{202e}|\u{7f}|\r|\n|\"| ){0,12}") {
            let shown = inert(&serde_json::to_string(&text).unwrap());
            prop_assert!(!shown.contains("##[") && !shown.contains(char::is_control));
            prop_assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), text);
        }

        #[test]
        fn no_line_is_left_a_command(text in "(:|::|e|\n|\t| ){0,12}") {
            prop_assert!(!inert(&text).lines().any(is_command));
        }
    }
}
