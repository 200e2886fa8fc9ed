//! Which external datastore a `datastore-endpoint` names.

/// Whether two endpoints lead to the same data. Credentials and options may differ, and so may
/// some of the members in a list of etcd URLs.
pub fn is_same_datastore(one: &str, other: &str) -> bool {
    let others = places(other);
    places(one).iter().any(|place| others.contains(place))
}

fn places(endpoint: &str) -> Vec<&str> {
    let without_login = endpoint.rsplit_once('@').map_or(endpoint, |(_, rest)| rest);
    let without_options = without_login.split('?').next().unwrap_or_default();
    without_options
        .split(',')
        .map(|url| url.split_once("://").map_or(url, |(_, rest)| rest).trim_end_matches('/'))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_and_the_database_count() {
        for (one, other, same) in [
            ("postgres://k3s:old@db:5432/k3s", "postgres://k3s:n@w,?@db:5432/k3s?sslmode=require", true),
            ("postgres://k3s:p@db:5432/k3s", "postgres://k3s:p@db:5432/k3s-staging", false),
            ("mysql://u:p@tcp(a:3306)/k3s", "mysql://u:p@tcp(b:3306)/k3s", false),
            ("http://a:2379,http://b:2379", "https://c:2379,https://b:2379", true),
            ("http://a:2379", "http://a:23790", false),
        ] {
            assert_eq!(is_same_datastore(one, other), same, "{one} and {other}");
        }
    }
}
