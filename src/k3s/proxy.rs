//! Keeps the traffic between nodes away from a proxy. k3s itself excepts only the pod and service ranges.

/// The value that Go takes: the last of the upper-case name, or else of the lower-case one.
fn value<'a>(environment: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let last = |name: &str| environment.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.as_str());
    [last(name), last(&name.to_lowercase())].into_iter().flatten().find(|value| !value.is_empty())
}

pub fn is_set(environment: &[(String, String)]) -> bool {
    ["HTTP_PROXY", "HTTPS_PROXY"].iter().any(|name| value(environment, name).is_some())
}

/// The user's `NO_PROXY` with `direct` added, unless there is nothing to add.
pub fn exceptions(environment: &[(String, String)], direct: &[String]) -> Option<String> {
    let own = value(environment, "NO_PROXY");
    let all: Vec<&str> = own.into_iter().chain(direct.iter().map(String::as_str)).collect();
    (is_set(environment) && !direct.is_empty()).then(|| all.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_exceptions_stay() {
        let of = |text| exceptions(&crate::k3s::unit_file::environment(text), &["10.0.0.0/24".into()]);
        assert_eq!(of("https_proxy=p\nno_proxy=.corp").unwrap(), ".corp,10.0.0.0/24");
        assert_eq!(of("HTTP_PROXY=p").unwrap(), "10.0.0.0/24");
        assert_eq!(of("CONTAINERD_HTTP_PROXY=p\nHTTPS_PROXY=\nNO_PROXY=.corp"), None);
    }
}
