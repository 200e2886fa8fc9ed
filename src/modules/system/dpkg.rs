//! What dpkg has installed, and the ways to name a package to `apt`.

use super::program::Program;
use crate::host::{Observer, wildcard};
use crate::modules::Failure;

const FORMAT: &str = "${binary:Package}\t${Architecture}\t${db:Status-Status}\t${Version}\n";

/// `name`, `name:architecture`, `name=version` or `name>=version`. Names and versions may hold wildcards.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wanted {
    pub name: String,
    pub version: Version,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Version {
    Any,
    Matching(String),
    AtLeast(String),
}

impl Wanted {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let (name, version) = match (text.split_once(">="), text.split_once('=')) {
            (Some((name, version)), _) => (name, Version::AtLeast(version.into())),
            (None, Some((name, version))) => (name, Version::Matching(version.into())),
            (None, None) => (text, Version::Any),
        };
        // To apt, a final minus means "remove", and the other marks start a search pattern.
        if text.matches('=').count() > 1
            || name.is_empty()
            || name.starts_with(['-', '~', '?', '^'])
            || name.ends_with('-')
        {
            return Err(Failure::invalid(format!("invalid package spec: {text}")));
        }
        Ok(Self { name: name.into(), version })
    }

    pub fn is_pattern(&self) -> bool {
        self.name.contains(['*', '?', '['])
    }

    /// As `apt-get install` takes it.
    pub fn argument(&self) -> String {
        match &self.version {
            Version::Matching(version) => format!("{}={version}", self.name),
            Version::Any | Version::AtLeast(_) => self.name.clone(),
        }
    }

    pub async fn accepts(&self, host: &Observer, version: &str) -> Result<bool, Failure> {
        Ok(match &self.version {
            Version::Any => true,
            Version::Matching(pattern) => matches(pattern, version),
            Version::AtLeast(least) => is_at_least(host, version, least).await?,
        })
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    wildcard(pattern).map_or(pattern == text, |pattern| pattern.is_match(text))
}

async fn is_at_least(host: &Observer, version: &str, least: &str) -> Result<bool, Failure> {
    Ok(host.probe(Program::new(&["dpkg", "--compare-versions"]).operands([version, "ge", least]).0).await?.succeeded())
}

#[derive(Debug)]
pub struct Package {
    pub name: String,
    pub architecture: String,
    pub version: String,
    pub is_installed: bool,
    /// More of it is there than its configuration, though perhaps only half set up.
    pub has_programs: bool,
    /// As dpkg names it: with its architecture, where that could be in doubt.
    pub full_name: String,
}

/// The packages that have any files on the host.
pub struct Database {
    packages: Vec<Package>,
    native: String,
}

impl Database {
    pub async fn read(host: &Observer, wanted: &[Wanted]) -> Result<Self, Failure> {
        let names = wanted.iter().map(|wanted| wanted.name.as_str());
        // dpkg's own architecture is the native one.
        let query = Program::new(&["dpkg-query", "--show", "--showformat", FORMAT]).operands(names.chain(["dpkg"]));
        let output = host.probe(query.0.clone()).await?;
        // 1 only says that some name is unknown.
        let output = if output.status == 1 { output } else { query.checked(output)? };
        let packages: Vec<Package> = output.stdout_text().lines().filter_map(parse_line).collect();
        let native = packages.iter().find(|package| package.name == "dpkg").map(|dpkg| dpkg.architecture.clone());
        Ok(Self { packages, native: native.unwrap_or_default() })
    }

    pub fn named(&self, wanted: &Wanted) -> Vec<&Package> {
        let (name, architecture) = wanted.name.split_once(':').unwrap_or((&wanted.name, &self.native));
        let is_for = |package: &Package| package.architecture == architecture || package.architecture == "all";
        let pattern = wildcard(name);
        let has_name = |package: &Package| {
            pattern.as_ref().map_or(package.name == name, |pattern| pattern.is_match(&package.name))
        };
        self.packages.iter().filter(|package| is_for(package) && has_name(package)).collect()
    }

    pub fn installed(&self, wanted: &Wanted) -> Option<&Package> {
        self.named(wanted).into_iter().find(|package| package.is_installed)
    }
}

fn parse_line(line: &str) -> Option<Package> {
    let [full_name, architecture, status, version] = line.split('\t').collect::<Vec<_>>().try_into().ok()?;
    (status != "not-installed").then(|| Package {
        name: full_name.split(':').next().unwrap_or(full_name).into(),
        architecture: architecture.into(),
        version: version.into(),
        is_installed: matches!(status, "installed" | "triggers-awaited" | "triggers-pending"),
        has_programs: status != "config-files",
        full_name: full_name.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_means_the_native_package() {
        let lines = [
            "a:i386\ti386\tinstalled\t1",
            "b\tall\tinstalled\t2",
            "c\tamd64\tconfig-files\t3",
            "d\tamd64\thalf-configured\t1",
        ];
        let database =
            Database { packages: lines.into_iter().filter_map(parse_line).collect(), native: "amd64".into() };
        for (name, is_installed) in
            [("a", false), ("a:i386", true), ("b=9", true), ("c", false), ("d", false), ("[ab]", true)]
        {
            assert_eq!(database.installed(&Wanted::parse(name).unwrap()).is_some(), is_installed, "{name}");
        }
    }

    #[test]
    fn what_apt_would_read_as_an_order_is_no_package() {
        for text in ["a=1=2", "=1", "--purge", "a-", "~i", "?installed"] {
            assert!(Wanted::parse(text).is_err(), "{text}");
        }
    }
}
