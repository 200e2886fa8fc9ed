//! Logins from a `.netrc` file, for the `url` lookup and the modules that use HTTP.

/// The user name and the password for a host.
pub fn login<'t>(netrc: &'t str, host: &str) -> Option<(&'t str, &'t str)> {
    let lines = netrc.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace).map(|word| word.trim_matches('"'));
    let (mut applies, mut user, mut password) = (false, None, None);
    while let Some(word) = words.next() {
        match word {
            "machine" | "default" if applies => break,
            "machine" => (applies, user, password) = (words.next() == Some(host), None, None),
            "default" => (applies, user, password) = (true, None, None),
            "login" => user = words.next(),
            "password" => password = words.next(),
            _ => {}
        }
    }
    user.zip(password).filter(|_| applies)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_gets_only_its_own_entry_or_the_default() {
        let netrc = "# machine b\nmachine a login ann password default\nmachine b\n  login bo\n  password two\n";
        assert_eq!(login(netrc, "a"), Some(("ann", "default")));
        assert_eq!(login(netrc, "b"), Some(("bo", "two")));
        assert_eq!(login(netrc, "c"), None);
        assert_eq!(login(&format!("{netrc}default login any password x"), "c"), Some(("any", "x")));
    }
}
