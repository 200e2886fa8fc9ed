//! How `sudo` is called, and what its refusals mean.

use super::Escalation;

pub const WRONG_PASSWORD: &str = "Incorrect sudo password: check ansible_become_password, or pass --ask-become-pass";

/// What `sudo` prints when it wants the password.
pub fn prompt(marker: &str) -> String {
    format!("[{marker}%]")
}

/// The words before the program to run.
pub fn command(escalation: &Escalation, marker: &str) -> Vec<String> {
    let executable = escalation.executable.as_deref().unwrap_or("sudo");
    let mut words: Vec<String> = executable.split_whitespace().map(Into::into).collect();
    let flags = escalation.flags.clone().unwrap_or_else(|| vec!["-H".into()]);
    words.extend(flags.iter().filter_map(|flag| without_our_flags(flag)));
    words.push("-S".into());
    match escalation.password {
        // `sudo` prints `%%` as `%`, so a shell that echoes this command cannot pass for the prompt.
        Some(_) => words.extend(["-p".into(), prompt(marker).replace('%', "%%")]),
        None => words.push("-n".into()),
    }
    words.extend(["-u".into(), escalation.user.clone()]);
    words
}

/// `-S` and `-n` follow from the password, whatever `become_flags` says.
fn without_our_flags(flag: &str) -> Option<String> {
    const WITHOUT_VALUE: &str = "EHPSikns";
    match flag.strip_prefix('-') {
        Some("-non-interactive" | "-stdin") => None,
        Some(letters) if letters.chars().all(|letter| WITHOUT_VALUE.contains(letter)) => {
            Some(flag.replace(['n', 'S'], "")).filter(|flag| flag != "-")
        }
        _ => Some(flag.to_owned()),
    }
}

/// `None` if what was said does not come from `sudo`.
pub fn explain(escalation: &Escalation, said: &str) -> Option<String> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    if escalation.password.is_none() && says(&["a password is required", "authentication is required"]) {
        Some("Missing sudo password: set ansible_become_password, or pass --ask-become-pass".into())
    } else if says(&["incorrect password attempt"]) {
        Some(WRONG_PASSWORD.into())
    } else if says(&["must have a tty"]) {
        Some("sudo wants a terminal, and Quorate gives it none: remove `requiretty` for this user".into())
    } else {
        says(&["sudo", "is not allowed to"]).then(|| format!("cannot become {}: {said}", escalation.user))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Secret;

    #[test]
    fn the_password_decides_the_prompt_flags_and_is_never_an_argument() {
        for (flags, password, expected) in [
            (None, None, "sudo -H -S -n -u app"),
            (None, Some("secret"), "sudo -H -S -p [m%%] -u app"),
            (Some("-HSn -i"), Some("secret"), "sudo -H -i -S -p [m%%] -u app"),
            (Some("-n -gnogroup --non-interactive"), None, "sudo -gnogroup -S -n -u app"),
        ] {
            let escalation = Escalation {
                user: "app".into(),
                password: password.map(Secret::new),
                executable: None,
                flags: flags.map(|flags: &str| flags.split(' ').map(Into::into).collect()),
            };
            assert_eq!(command(&escalation, "m").join(" "), expected);
        }
    }
}
