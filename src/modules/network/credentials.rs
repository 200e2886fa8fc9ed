//! Where the user name and password of an HTTP request come from.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use crate::host::{Observer, RefusalKind};
use crate::modules::{Call, Failure};
use crate::url::Url;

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
        .and_then(|text| crate::netrc::login(text, url.host()))
        .map(|(user, password)| basic(user, password, true)))
}
