//! How `sudo`, `su` and `doas` are called, and what their refusals mean.

use super::{Escalation, HostError, Method};

const TERMINAL: &str = include_str!("terminal.sh");
const WANTS_TERMINAL: &str = "sudo wants a terminal, and Quorate could give it none";

/// One attempt to become another user.
pub struct Attempt<'a> {
    pub escalation: &'a Escalation,
    pub marker: &'a str,
    pub on_terminal: bool,
}

/// What `sudo` prints when it wants the password. The others cannot be told what to print, so it precedes them.
pub fn cue(marker: &str) -> String {
    format!("[{marker}%]")
}

pub fn wants_terminal(error: &HostError) -> bool {
    matches!(error, HostError::Unusable(message) if message == WANTS_TERMINAL)
}

/// Whether an unfinished line asks for something, in any language, and is not the start of a complaint.
pub fn is_question(line: &str) -> bool {
    line.trim_end()
        .strip_suffix([':', '：'])
        .is_some_and(|words| !words.contains(':') && !["su", "doas"].contains(&words))
}

pub fn join(words: &[String]) -> Result<String, HostError> {
    shlex::try_join(words.iter().map(String::as_str))
        .map_err(|error| HostError::Unusable(format!("the become settings make no command: {error}")))
}

impl Escalation {
    /// `doas` reads a password from nowhere else. `sudo` says when it needs one.
    pub(super) fn needs_terminal(&self) -> bool {
        self.method == Method::Doas && self.password.is_some()
    }

    pub(super) fn password_error(&self) -> String {
        let (fault, remedy) = if self.password.is_some() { ("Incorrect", "check") } else { ("Missing", "set") };
        format!("{fault} {} password: {remedy} ansible_become_password, or pass --ask-become-pass", self.method.name())
    }

    /// `None` if what was said does not come from the method's program.
    pub(super) fn explain(&self, said: &str) -> Option<String> {
        const MISSING: [&str; 4] = [
            "a password is required",
            "authentication is required",
            "Authentication required",
            "Authorization required",
        ];
        const WRONG: [&str; 3] = ["incorrect password", "su: Authentication failure", "doas: Authentication failed"];
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        if says(if self.password.is_some() { &WRONG } else { &MISSING }) {
            Some(self.password_error())
        } else if says(&["must have a tty"]) {
            Some(WANTS_TERMINAL.into())
        } else {
            let is_theirs = self.method != Method::Sudo || says(&["sudo", "is not allowed to", "terminal"]);
            is_theirs.then(|| format!("cannot become {}: {said}", self.user))
        }
    }
}

impl Attempt<'_> {
    /// Whether the shell announces itself and then waits for a line with the marker. Anything that was sent
    /// earlier could be taken for a password, and a password that nobody read must not be taken for a command.
    pub fn is_guarded(&self) -> bool {
        self.escalation.password.is_some() || self.escalation.method != Method::Sudo || self.on_terminal
    }

    /// Starts `/bin/sh` as the other user.
    pub fn command(&self) -> Result<Vec<String>, HostError> {
        let Escalation { method, user, password, executable, flags } = self.escalation;
        let mut words: Vec<String> =
            executable.as_deref().unwrap_or(method.name()).split_whitespace().map(Into::into).collect();
        let given = flags.iter().flatten().cloned();
        match method {
            Method::Sudo => words.extend(self.sudo_flags().into_iter().chain(["-u".into(), user.clone()])),
            Method::Doas => {
                words.extend(given.filter(|flag| flag != "-n").chain(password.is_none().then(|| "-n".into())));
                words.extend(["-u".into(), user.clone()]);
            }
            Method::Su if user.starts_with('-') => return Err(HostError::Unusable(format!("there is no user {user}"))),
            Method::Su => words.extend(given.chain([user.clone(), "-c".into()])),
        }
        words.extend(if *method == Method::Su { vec![join(&self.shell())?] } else { self.shell() });
        if self.on_terminal {
            let code: Vec<&str> = TERMINAL.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
            words = vec!["/bin/sh".into(), "-c".into(), code.join(" "), self.marker.into(), join(&words)?];
        }
        if *method != Method::Sudo {
            let announce = r#"echo "$0"; echo "$0" >&2; exec "$@""#;
            words.splice(0..0, ["/bin/sh".into(), "-c".into(), announce.into(), cue(self.marker)]);
        }
        Ok(words)
    }

    fn shell(&self) -> Vec<String> {
        if !self.is_guarded() {
            return vec!["/bin/sh".into()];
        }
        let marker = self.marker;
        // `raw` and `script` run in that shell.
        let usable_shell = match self.escalation.method {
            Method::Doas => "case $SHELL in */nologin | */false) SHELL=/bin/sh;; esac; ",
            Method::Sudo | Method::Su => "",
        };
        // `sudo -i` and `-s` pass this through a shell with all but `$` escaped, so a bare `$q` would be expanded there.
        let guard =
            format!("echo {marker} shell; while read -r q; do case ${{q}} in {marker}) exec /bin/sh;; esac; done");
        vec!["/bin/sh".into(), "-c".into(), format!("{usable_shell}{guard}")]
    }

    fn sudo_flags(&self) -> Vec<String> {
        let given = self.escalation.flags.clone().unwrap_or_else(|| vec!["-H".into()]);
        let mut flags: Vec<String> = given.iter().filter_map(|flag| without_our_flags(flag)).collect();
        flags.extend((!self.on_terminal).then(|| "-S".into()));
        match self.escalation.password {
            // `sudo` prints `%%` as `%`, so a shell that echoes this command cannot pass for the prompt.
            Some(_) => flags.extend(["-p".into(), cue(self.marker).replace('%', "%%")]),
            None => flags.push("-n".into()),
        }
        flags
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Secret;

    #[test]
    fn the_password_decides_the_prompt_flags_and_is_never_an_argument() {
        for (method, flags, password, expected) in [
            (Method::Sudo, None, None, "sudo -H -S -n -u app /bin/sh"),
            (Method::Sudo, None, Some("secret"), "sudo -H -S -p [m%%] -u app /bin/sh"),
            (Method::Sudo, Some("-HSn -i"), Some("secret"), "sudo -H -i -S -p [m%%] -u app /bin/sh"),
            (Method::Sudo, Some("-n -gnogroup --non-interactive"), None, "sudo -gnogroup -S -n -u app /bin/sh"),
            (Method::Doas, None, None, "doas -n -u app /bin/sh"),
            (Method::Doas, Some("-n"), Some("secret"), "doas -u app /bin/sh"),
            (Method::Su, Some("-l"), Some("secret"), "su -l app -c /bin/sh"),
        ] {
            let escalation = Escalation {
                method,
                user: "app".into(),
                password: password.map(Secret::new),
                executable: None,
                flags: flags.map(|flags: &str| flags.split(' ').map(Into::into).collect()),
            };
            let line =
                Attempt { escalation: &escalation, marker: "m", on_terminal: false }.command().unwrap().join(" ");
            assert!(line.contains(expected) && !line.contains("secret"), "{line}");
        }
    }

    #[test]
    fn a_complaint_that_arrives_in_pieces_is_no_question() {
        assert!(["Password: ", "密码：", "doas (ann@node) password: "].into_iter().all(is_question));
        assert!(!["su: ", "su: warning: ", "Password", ""].into_iter().any(is_question));
    }
}
