//! HTTP Digest authentication, as in RFC 7616.

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::modules::Failure;

pub struct Attempt<'a> {
    pub user: &'a str,
    pub password: &'a str,
    pub method: &'a str,
    /// The path and the query.
    pub target: &'a str,
    pub client_nonce: &'a str,
}

/// The `Authorization` header that answers a challenge, given without its leading `Digest`.
pub fn answer(challenge: &str, attempt: &Attempt) -> Result<String, Failure> {
    let fields = fields(challenge);
    let field = |name: &str| fields.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| &**value);
    let algorithm = field("algorithm").unwrap_or("MD5");
    let hash: fn(&[&str]) -> String = match algorithm.to_uppercase().as_str() {
        "MD5" => joined_hash::<Md5>,
        "SHA" => joined_hash::<Sha1>,
        "SHA-256" => joined_hash::<Sha256>,
        _ => return Err(Failure::new(format!("the server wants Digest with {algorithm}, which is not supported"))),
    };
    let Attempt { user, password, method, target, client_nonce } = *attempt;
    let (realm, nonce) = (field("realm").unwrap_or_default(), field("nonce").unwrap_or_default());
    let (secret, request) = (hash(&[user, realm, password]), hash(&[method, target]));
    let (response, protection) = match field("qop") {
        None => (hash(&[&secret, nonce, &request]), String::new()),
        Some(offered) if offered.split(',').any(|way| way.trim() == "auth") => (
            hash(&[&secret, nonce, "00000001", client_nonce, "auth", &request]),
            format!(", qop=auth, nc=00000001, cnonce=\"{client_nonce}\""),
        ),
        Some(other) => {
            return Err(Failure::new(format!("the server wants Digest with {other}, which is not supported")));
        }
    };
    let texts = [("username", user), ("realm", realm), ("nonce", nonce), ("uri", target), ("response", &response)];
    let quoted = texts
        .into_iter()
        .chain(field("opaque").map(|opaque| ("opaque", opaque)))
        .map(|(name, value)| format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"")));
    Ok(format!("Digest {}, algorithm={algorithm}{protection}", quoted.collect::<Vec<_>>().join(", ")))
}

fn joined_hash<Hash: Digest>(parts: &[&str]) -> String {
    hex::encode(Hash::digest(parts.join(":")))
}

/// Reads `name=value, name="quoted, value"`.
fn fields(challenge: &str) -> Vec<(String, String)> {
    let (mut parts, mut is_quoted, mut letters) = (Vec::new(), false, challenge.chars());
    let mut part = String::new();
    while let Some(letter) = letters.next() {
        match letter {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => part.extend(letters.next()),
            ',' if !is_quoted => parts.push(std::mem::take(&mut part)),
            _ => part.push(letter),
        }
    }
    parts.push(part);
    parts
        .iter()
        .filter_map(|part| part.split_once('='))
        .map(|(name, value)| (name.trim().into(), value.into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_the_examples_of_the_standard() {
        let attempt = Attempt {
            user: "Mufasa",
            password: "Circle of Life",
            method: "GET",
            target: "/dir/index.html",
            client_nonce: "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ",
        };
        for (algorithm, response) in [
            ("MD5", "8ca523f5e9506fed4657c9700eebdbec"),
            ("SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
        ] {
            let nonce = "7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v";
            let challenge = format!(
                r#"realm="http-auth@example.org", qop="auth, auth-int", algorithm={algorithm}, nonce="{nonce}""#
            );
            let header = answer(&challenge, &attempt).unwrap();
            assert!(header.contains(&format!("response=\"{response}\"")), "{header}");
        }
    }
}
