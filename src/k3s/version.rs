//! k3s release tags, and the steps that are allowed between them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Fields are in order of significance, so the derived order is the order of releases.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    major: u32,
    minor: u32,
    patch: u32,
    stage: Stage,
    /// The N of `+k3sN`; 0 for a commit build.
    build: u32,
    tag: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Candidate(u32),
    Final,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BadStep {
    Downgrade,
    SkippedMinor,
}

impl Version {
    /// Reads the output of `k3s --version`.
    pub fn from_banner(banner: &str) -> Option<Self> {
        banner.split_whitespace().nth(2)?.parse().ok()
    }

    /// How many minor releases this one is ahead; a new major counts as very many.
    pub fn minors_ahead_of(&self, other: &Self) -> i64 {
        let rank = |version: &Self| i64::from(version.major) * 1000 + i64::from(version.minor);
        rank(self) - rank(other)
    }

    pub fn step_to(&self, next: &Self) -> Result<(), BadStep> {
        if next < self {
            Err(BadStep::Downgrade)
        } else if next.minors_ahead_of(self) > 1 {
            Err(BadStep::SkippedMinor)
        } else {
            Ok(())
        }
    }

    /// The release to go through first, where etcd has no safe way from 3.5 to 3.6 without it.
    pub fn etcd_stop_before(&self, next: &Self) -> Option<Self> {
        let stop: Self = "v1.33.7+k3s3".parse().ok()?;
        (*self < stop && next.minors_ahead_of(&stop) > 0).then_some(stop)
    }

    pub fn next_minor(&self) -> String {
        format!("v{}.{}", self.major, u64::from(self.minor) + 1)
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(tag: &str) -> Result<Self, String> {
        let parse = || {
            let (release, build) = tag.strip_prefix('v')?.split_once("+k3s")?;
            let build = match build.strip_prefix('-') {
                Some(commit) => commit.chars().all(|digit| digit.is_ascii_hexdigit()).then_some(0)?,
                None => build.parse().ok()?,
            };
            let (numbers, stage) = match release.split_once("-rc") {
                Some((numbers, candidate)) => (numbers, Stage::Candidate(candidate.parse().ok()?)),
                None => (release, Stage::Final),
            };
            let numbers: Vec<u32> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
            let [major, minor, patch] = numbers.try_into().ok()?;
            Some(Self { major, minor, patch, stage, build, tag: tag.into() })
        };
        parse().ok_or_else(|| format!("'{tag}' is not the tag of a k3s release, such as v1.34.3+k3s1"))
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(tag: String) -> Result<Self, String> {
        tag.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.tag
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.tag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps() {
        for (from, to, verdict) in [
            ("v1.33.4+k3s1", "v1.33.4+k3s1", Ok(())),
            ("v1.33.4+k3s1", "v1.34.0+k3s1", Ok(())),
            ("v1.33.9+k3s1", "v1.33.10+k3s1", Ok(())),
            ("v1.33.4+k3s9", "v1.33.4+k3s10", Ok(())),
            ("v1.33.4-rc2+k3s2", "v1.33.4+k3s1", Ok(())),
            ("v1.27.8+k3s-0abb8a5a", "v1.27.8+k3s1", Ok(())),
            ("v1.33.4+k3s1", "v1.33.4-rc1+k3s1", Err(BadStep::Downgrade)),
            ("v1.33.4+k3s2", "v1.33.4+k3s1", Err(BadStep::Downgrade)),
            ("v1.34.0+k3s1", "v1.33.9+k3s1", Err(BadStep::Downgrade)),
            ("v1.32.9+k3s1", "v1.34.0+k3s1", Err(BadStep::SkippedMinor)),
            ("v1.34.0+k3s1", "v2.0.0+k3s1", Err(BadStep::SkippedMinor)),
        ] {
            assert_eq!(from.parse::<Version>().unwrap().step_to(&to.parse().unwrap()), verdict, "{from} to {to}");
        }
    }

    #[test]
    fn only_release_tags_parse() {
        for tag in ["", "stable", "1.33.4+k3s1", "v1.33+k3s1", "v1.33.4", "v1.33.4-k3s1", "v1.33.4+k3s-../x"] {
            assert!(tag.parse::<Version>().is_err(), "{tag}");
        }
        let banner = "k3s version v1.29.1+k3s2 (57482a1c)\ngo version go1.21.6\n";
        assert_eq!(Version::from_banner(banner).unwrap().to_string(), "v1.29.1+k3s2");
    }
}
