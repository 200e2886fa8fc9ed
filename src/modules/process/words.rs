//! Splits a command line as Python's `shlex` does. The `shlex` crate would drop all that follows
//! a `#`, and take the backslash out of `"\$"`.

use crate::modules::Failure;

pub fn split(line: &str) -> Result<Vec<String>, Failure> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, ' ' | '\t' | '\r' | '\n') => words.extend(word.take()),
            (None, '\'' | '"') => {
                quote = Some(letter);
                word.get_or_insert_default();
            }
            (Some(open), _) if open == letter => quote = None,
            (None | Some('"'), '\\') => {
                let escaped = letters.next().ok_or_else(|| Failure::invalid("the command ends in a backslash"))?;
                let keeps_backslash = quote.is_some() && !matches!(escaped, '"' | '\\');
                word.get_or_insert_default().extend(keeps_backslash.then_some('\\').into_iter().chain([escaped]));
            }
            _ => word.get_or_insert_default().push(letter),
        }
    }
    if let Some(open) = quote {
        return Err(Failure::invalid(format!("the command has no closing {open}")));
    }
    words.extend(word);
    Ok(words)
}

/// The line that a shell would split into these words.
pub fn join(words: &[String]) -> Result<String, Failure> {
    shlex::try_join(words.iter().map(String::as_str)).map_err(|_| Failure::invalid("a command cannot hold a NUL byte"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn splits_as_python_does() {
        for (line, expected) in [
            ("a  'b c'd \"\" #e", &["a", "b cd", "", "#e"][..]),
            (r#""\$x \" \\" '\' c\ d"#, &[r#"\$x " \"#, "\\", "c d"]),
            (" \n", &[]),
        ] {
            assert_eq!(split(line).unwrap(), expected);
        }
        assert!(split("a 'b").is_err() && split("a \\").is_err());
    }

    proptest! {
        #[test]
        fn quoted_words_come_back(words in prop::collection::vec("[a-c '\"\\\\#$\n]{0,6}", 0..5)) {
            let quoted: Vec<String> = words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
            prop_assert_eq!(split(&quoted.join(" ")).unwrap(), words);
        }
    }
}
