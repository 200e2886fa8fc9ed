//! Where the user name and password of an HTTP request come from.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use super::digest::{self, Attempt};
use super::web::parse;
use crate::host::{HttpRequest, HttpResponse, Observer, RefusalKind};
use crate::modules::{Call, Failure};
use crate::url::Url;

pub struct Credentials {
    user: String,
    password: String,
    /// Sent without waiting for the server to ask.
    pub unasked: bool,
}

impl Credentials {
    /// The value of the `Authorization` header.
    pub fn basic(&self) -> String {
        format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password)))
    }

    /// The `Authorization` that the response asks for, if it asks in a known way.
    pub fn answer(&self, request: &HttpRequest, response: &HttpResponse) -> Result<Option<String>, Failure> {
        let mut challenges = response
            .headers
            .iter()
            .filter(|(name, _)| response.status == 401 && name.eq_ignore_ascii_case("www-authenticate"))
            .map(|(_, challenge)| challenge);
        let mut schemes = challenges.clone().filter_map(|challenge| challenge.split_once(' '));
        let Some((_, challenge)) = schemes.find(|(scheme, _)| scheme.eq_ignore_ascii_case("digest")) else {
            return Ok(challenges.any(|challenge| challenge.to_lowercase().contains("basic")).then(|| self.basic()));
        };
        let url = parse(&request.url)?;
        let attempt = Attempt {
            user: &self.user,
            password: &self.password,
            method: &request.method,
            target: &format!("{}{}", if url.path.is_empty() { "/" } else { url.path }, url.query),
            client_nonce: &format!("{:032x}", rand::random::<u128>()),
        };
        digest::answer(challenge, &attempt).map(Some)
    }
}

pub async fn find(call: &Call<'_>, host: &Observer, url: &Url<'_>) -> Result<Option<Credentials>, Failure> {
    let credentials = |user: &str, password: &str, unasked| {
        call.conceal(password);
        Credentials { user: user.into(), password: password.into(), unasked }
    };
    let unasked = call.args.flag("force_basic_auth");
    if let Some(user) = call.args.text("url_username").filter(|user| !user.is_empty()) {
        return Ok(Some(credentials(user, call.args.text("url_password").unwrap_or_default(), unasked)));
    }
    if let Some(info) = url.user_info {
        let (user, password) = info.split_once(':').unwrap_or((info, ""));
        call.conceal(password);
        let [user, password] = [user, password].map(|text| percent_decode_str(text).decode_utf8_lossy());
        return Ok(Some(credentials(&user, &password, unasked)));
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
        .map(|(user, password)| credentials(user, password, true)))
}
