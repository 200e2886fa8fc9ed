//! The part of an account that `/etc/shadow` holds.

use super::accounts::{Record, records};
use super::program::Program;
use crate::modules::files::Disk;
use crate::modules::{Arguments, Failure, Parameter, Type};

#[rustfmt::skip]
pub const PARAMETERS: &[Parameter] = &[
    Parameter::new("password", Type::Text, "The hash of its password.").secret(),
    Parameter::new("update_password", Type::Text, "When `password` is set.").choices(&["always", "on_create"]).default("always"),
    Parameter::new("password_lock", Type::Bool, "Lock or unlock the password."),
    Parameter::new("expires", Type::Float, "When the account ends, in seconds since 1970. Negative for never."),
    Parameter::new("password_expire_min", Type::Int, "The days before a password may be changed."),
    Parameter::new("password_expire_max", Type::Int, "The days before it must be."),
    Parameter::new("password_expire_warn", Type::Int, "The days of warning before that."),
    Parameter::new("password_expire_account_disable", Type::Int, "The days after that until the account is disabled."),
];

/// The parameter, its field in the file, and the option of `chage`.
const AGES: [(&str, usize, &str); 5] = [
    ("password_expire_min", 3, "-m"),
    ("password_expire_max", 4, "-M"),
    ("password_expire_warn", 5, "-W"),
    ("password_expire_account_disable", 6, "-I"),
    ("expires", 7, "-E"),
];

pub fn check(args: &Arguments) -> Result<(), Failure> {
    if args.text("password").is_some_and(|hash| hash.contains([':', '\n'])) {
        return Err(Failure::invalid(
            "password must be a hash, which has no colon and no newline; see the password_hash filter",
        ));
    }
    Ok(())
}

pub async fn enforce(disk: &Disk<'_>, user: &Record, is_new: bool) -> Result<(), Failure> {
    let (call, args, name) = (disk.call, &disk.call.args, user.name());
    if !PARAMETERS.iter().any(|parameter| parameter.default.is_none() && args.get(parameter.name).is_some()) {
        return Ok(());
    }
    let shadow = disk.host.read_text("/etc/shadow").await?.unwrap_or_default();
    // An account that was written into /etc/passwd alone has none, until `chpasswd` or `chage` adds it.
    let entry = records(&shadow).find(|entry| entry.name() == name);
    let current = entry.as_ref().map_or(user.field(1), |entry| entry.field(1));
    let given = args.text("password").filter(|_| is_new || args.text("update_password") == Some("always"));
    if given.is_some_and(|hash| !looks_like_a_hash(hash)) {
        call.warn("the password does not look like a hash; see the password_hash filter");
    }
    if let Some(hash) = new_hash(current, given, args.optional_flag("password_lock"), is_new) {
        let program = if given.is_some() || entry.is_none() {
            // On standard input, where other users of the host cannot see it.
            Program::new(&["chpasswd", "-e"]).input(format!("{name}:{hash}\n"))
        } else {
            Program::new(&["usermod", if hash.starts_with('!') { "-L" } else { "-U" }]).operands([name])
        };
        program.apply(call).await?;
    }
    let options = ages(args, entry.as_ref());
    if options.is_empty() {
        return Ok(());
    }
    Program::new(&["chage"]).words(options).operands([name]).apply(call).await
}

/// Also true of what stands for no password. A digest that was cut short or mangled matches none.
fn looks_like_a_hash(text: &str) -> bool {
    let digest = text.rsplit('$').next().unwrap_or(text);
    let length = match text.split('$').collect::<Vec<_>>()[..] {
        _ if text.is_empty() || text.starts_with(['!', '*']) => return true,
        [_] => 13,
        ["", "1", _, _] => 22,
        ["", "5", _, .., _] => 43,
        ["", "6", _, .., _] => 86,
        ["", _, _, ..] => digest.len(),
        _ => return false,
    };
    digest.len() == length && digest.chars().all(|letter| letter.is_ascii_alphanumeric() || "./".contains(letter))
}

/// What the password field should become, if it is not right already. A leading `!` locks it.
fn new_hash(current: &str, given: Option<&str>, lock: Option<bool>, is_new: bool) -> Option<String> {
    let bare = |hash| str::trim_start_matches(hash, '!');
    let hash = given.filter(|given| is_new || bare(given) != bare(current)).unwrap_or(current);
    let wanted = match lock {
        Some(true) if !hash.starts_with('!') || is_new && given.is_some() => format!("!{hash}"),
        // Unlocking an account that has no password would let anybody in.
        Some(false) if !bare(hash).is_empty() => bare(hash).into(),
        _ => hash.into(),
    };
    (wanted != current).then_some(wanted)
}

fn ages(args: &Arguments, entry: Option<&Record>) -> Vec<String> {
    let differing = AGES.into_iter().filter_map(|(name, field, option)| {
        let number = args.get(name)?.to_float()?;
        let days = (if name == "expires" { number / 86_400.0 } else { number }).floor().max(-1.0) as i64;
        (Some(days) != entry.map(|entry| entry.field(field).parse().unwrap_or(-1)))
            .then(|| [option.into(), days.to_string()])
    });
    differing.flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mangled_hash_is_noticed() {
        let sha512 = |digest: String| format!("$6$rounds=9000$salt${digest}");
        for good in ["", "!", "*", "$y$j9T$salt$aB3./", "abcdefghijklm", &sha512("a".repeat(86))] {
            assert!(looks_like_a_hash(good), "{good}");
        }
        for bad in ["hunter2", "$ecret", "pa$$word", &sha512("a".repeat(85)), &sha512("+".repeat(86))] {
            assert!(!looks_like_a_hash(bad), "{bad}");
        }
    }

    #[test]
    fn a_lock_and_a_hash_are_kept_apart() {
        for (current, given, lock, expected) in [
            ("$a", Some("$a"), None, None),
            ("!$a", Some("$a"), None, None),
            ("!$a", Some("$b"), None, Some("$b")),
            ("$a", Some("$b"), Some(true), Some("!$b")),
            ("$a", None, Some(true), Some("!$a")),
            ("!$a", None, Some(false), Some("$a")),
            ("!", None, Some(false), None),
            ("$a", Some("!"), None, Some("!")),
        ] {
            assert_eq!(new_hash(current, given, lock, false).as_deref(), expected, "{current} {given:?} {lock:?}");
        }
    }
}
