//! Where the user name and password of an HTTP request come from.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use super::url::Url;
use crate::host::{Observer, RefusalKind};
use crate::modules::{Call, Failure};

pub struct Credentials {
    /// The value of the `Authorization` header.
    pub header: String,
    /// Sent without waiting for the server to ask.
    pub unasked: bool,
}

pub async fn find(call: &Call<'_>, host: &Observer, url: &Url<'_>) -> Result<Option<Credentials>, Failure> {
    let basic = |user: &str, password: &str, unasked| {
        call.conceal(password);
        let header = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        Credentials { header, unasked }
    };
    let unasked = call.args.flag("force_basic_auth");
    if let Some(user) = call.args.text("url_username").filter(|user| !user.is_empty()) {
        return Ok(Some(basic(user, call.args.text("url_password").unwrap_or_default(), unasked)));
    }
    if let Some(info) = url.user_info {
        let (user, password) = info.split_once(':').unwrap_or((info, ""));
        call.conceal(password);
        let [user, password] = [user, password].map(|text| percent_decode_str(text).decode_utf8_lossy());
        return Ok(Some(basic(&user, &password, unasked)));
    }
    if !call.args.flag("use_netrc") {
        return Ok(None);
    }
    let variables = host.variables().await?;
    let variable = |name| variables.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value.clone());
    let Some(path) = variable("NETRC").or(variable("HOME").map(|home| home + "/.netrc")) else { return Ok(None) };
    let netrc = match host.read_text(path).await {
        Err(error) if error.is_refusal(RefusalKind::PermissionDenied) => None,
        read => read?,
    };
    Ok(netrc
        .as_deref()
        .and_then(|text| netrc_entry(text, url.host()))
        .map(|(user, password)| basic(user, password, true)))
}

fn netrc_entry<'t>(netrc: &'t str, host: &str) -> Option<(&'t str, &'t str)> {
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
        assert_eq!(netrc_entry(netrc, "a"), Some(("ann", "default")));
        assert_eq!(netrc_entry(netrc, "b"), Some(("bo", "two")));
        assert_eq!(netrc_entry(netrc, "c"), None);
        assert_eq!(netrc_entry(&format!("{netrc}default login any password x"), "c"), Some(("any", "x")));
    }
}
