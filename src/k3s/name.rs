//! The name of a Kubernetes Node. It is only ever compared whole.

use std::fmt;

use serde::{Deserialize, Serialize};
use x509_cert::Certificate;

/// Lower case, as k3s always makes it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeName(String);

impl NodeName {
    pub fn new(name: &str) -> Self {
        Self(name.trim().to_lowercase())
    }

    /// The name that a kubelet's client certificate was issued to.
    pub fn from_certificate(pem: &[u8]) -> Option<Self> {
        // The parser panics on a file with nothing in it.
        let chain = Certificate::load_pem_chain(Some(pem.trim_ascii()).filter(|pem| !pem.is_empty())?).ok()?;
        let subject = chain.first()?.tbs_certificate.subject.to_string();
        subject.split([',', '+']).find_map(|part| part.strip_prefix("CN=system:node:")).map(Self::new)
    }

    /// The node that an etcd member is named after: all but the random suffix.
    pub fn of_member(member: &str) -> Self {
        Self::new(member.rsplit_once('-').map_or(member, |(node, _)| node))
    }

    /// What `with-node-id` makes of it.
    pub fn with_id(&self, id: &str) -> Self {
        Self::new(&format!("{self}-{id}"))
    }

    pub fn without_id(&self, id: &str) -> Self {
        Self::new(self.0.strip_suffix(&format!("-{id}")).unwrap_or(&self.0))
    }

    /// Kubernetes takes a DNS subdomain.
    pub fn is_valid(&self) -> bool {
        let is_label = |label: &str| {
            !label.is_empty()
                && label.trim_matches('-') == label
                && label.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        };
        self.0.len() <= 253 && self.0.split('.').all(is_label)
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_belongs_to_one_whole_name() {
        assert_eq!(NodeName::of_member("cp-1-0a1b2c3d"), NodeName::new("Cp-1"));
        assert_ne!(NodeName::of_member("cp-10-0a1b2c3d"), NodeName::new("cp-1"));
        assert_ne!(NodeName::of_member("cp-1-0a1b2c3d"), NodeName::new("cp"));
    }

    #[test]
    fn validity() {
        for (name, valid) in [("Cp-3.lab.test", true), ("a_b", false), ("-a", false), ("a..b", false), ("", false)] {
            assert_eq!(NodeName::new(name).is_valid(), valid, "{name}");
        }
    }

    #[test]
    fn a_damaged_certificate_has_no_name() {
        for pem in ["", "\n", "-----BEGIN CERTIFICATE-----\nAAAA"] {
            assert_eq!(NodeName::from_certificate(pem.as_bytes()), None);
        }
    }
}
