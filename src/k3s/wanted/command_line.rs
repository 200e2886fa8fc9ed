//! `extra_server_args` and `extra_agent_args`.

use super::variables::invalid;
use crate::k3s::flags::{Argument, parse_arguments};
use crate::modules::Failure;

pub fn parse(variable: &str, line: &str) -> Result<Vec<Argument>, Failure> {
    if asks_for_a_shell(line) {
        let problem = "holds a `$` or a backquote outside single quotes, but no shell expands it; \
                       use a Jinja expression, or put single quotes around text that is meant as it stands";
        return Err(invalid(variable, problem));
    }
    // k3s's install script takes the subcommand among the arguments.
    let mut words = shlex::split(line).ok_or_else(|| invalid(variable, "has a quote that is not closed"))?;
    let skipped = usize::from(words.first().is_some_and(|word| variable == format!("extra_{word}_args")));
    words.drain(..skipped);
    parse_arguments(&words)
        .map_err(|word| invalid(variable, format!("has a word that belongs to no flag: word {}", word + skipped)))
}

fn asks_for_a_shell(line: &str) -> bool {
    let (mut quote, mut letters) = (None, line.chars());
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(letters.next()),
            (_, '$' | '`') => return true,
            (None, '\'' | '"') => quote = Some(letter),
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_shell_would_expand_is_refused() {
        for (line, accepted) in [
            ("server --disable traefik\n  --token='a$b'", true),
            (r#"--token="a\$b""#, true),
            ("--node-ip=$(hostname -I)", false),
            (r#"--node-label="it's=$HOME""#, false),
            ("--token='open", false),
            ("agent --debug", false),
        ] {
            assert_eq!(parse("extra_server_args", line).is_ok(), accepted, "{line}");
        }
    }
}
