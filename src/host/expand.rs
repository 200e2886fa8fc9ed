//! `~`, `$NAME` and wildcards, as they are on the host.

use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;
use globset::{GlobBuilder, GlobMatcher};

use super::{HostError, Observer, Process, RefusalKind};

/// A pattern with a shell's wildcards; `None` if it stands only for itself.
pub fn wildcard(pattern: &str) -> Option<GlobMatcher> {
    // Braces are ordinary characters to Ansible, and so is a bracket that never closes.
    let literal_braces = pattern.replace('{', "[{]").replace('}', "[}]");
    let build = || GlobBuilder::new(&literal_braces).backslash_escape(false).build().ok();
    pattern.contains(['*', '?', '[']).then(build)?.map(|glob| glob.compile_matcher())
}

impl Observer {
    /// The account's variables with the task's laid over them; a later entry wins.
    pub async fn variables(&self) -> Result<Vec<(String, String)>, HostError> {
        let mut variables = self.identity().await?.environment;
        variables.extend(self.environment.iter().cloned());
        Ok(variables)
    }

    /// Replaces `$NAME`, `${NAME}` and a leading `~` or `~user`. What is unknown stays as it is.
    pub async fn expand(&self, text: &str) -> Result<String, HostError> {
        if !text.starts_with('~') && !text.contains('$') {
            return Ok(text.to_owned());
        }
        let variables = self.variables().await?;
        let lookup = |name: &str| variables.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value.clone());
        let text = substitute(text, lookup);
        let Some(tail) = text.strip_prefix('~') else { return Ok(text) };
        let (user, rest) = tail.split_at(tail.find('/').unwrap_or(tail.len()));
        let home = if user.is_empty() { lookup("HOME") } else { self.home_of(user).await? };
        Ok(match home {
            Some(home) if rest.is_empty() => home,
            Some(home) => format!("{}{rest}", home.trim_end_matches('/')),
            None => text,
        })
    }

    async fn home_of(&self, user: &str) -> Result<Option<String>, HostError> {
        let entry = self.probe_if_installed(Process::new(["getent", "passwd", user])).await?;
        let entry = entry.map(|output| output.stdout_text()).filter(|entry| entry.starts_with(&format!("{user}:")));
        Ok(entry.and_then(|entry| entry.split(':').nth(5).map(Into::into)))
    }

    /// The paths that exist and match, as a shell would find them from `directory`.
    pub async fn glob(&self, directory: &Path, pattern: &Path) -> Result<Vec<PathBuf>, HostError> {
        let mut paths = vec![directory.to_owned()];
        for component in pattern.components() {
            let name = component.as_os_str().to_string_lossy();
            let Some(matcher) = wildcard(&name) else {
                paths.iter_mut().for_each(|path| path.push(component));
                continue;
            };
            let wants_hidden = name.starts_with('.');
            let listings =
                try_join_all(paths.iter().map(async |path| unless_denied(self.list(path.join(".")).await))).await?;
            let found = paths.iter().zip(listings).flat_map(|(folder, entries)| {
                let names = entries.into_iter().map(|entry| entry.path);
                let shown = names.filter(|name| wants_hidden || !name.to_string_lossy().starts_with('.'));
                shown.filter(|name| matcher.is_match(name)).map(|name| folder.join(name))
            });
            paths = found.collect();
        }
        let stats =
            try_join_all(paths.iter().map(async |path| unless_denied(self.inspect(path, false, None).await))).await?;
        Ok(paths.into_iter().zip(stats).filter_map(|(path, stat)| stat.map(|_| path)).collect())
    }
}

fn unless_denied<T: Default>(result: Result<T, HostError>) -> Result<T, HostError> {
    match result {
        Err(error) if error.is_refusal(RefusalKind::PermissionDenied) => Ok(T::default()),
        other => other,
    }
}

fn substitute(text: &str, lookup: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = text.split('$');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let bare = piece.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(piece.len());
        let (name, rest) =
            piece.strip_prefix('{').and_then(|inner| inner.split_once('}')).unwrap_or(piece.split_at(bare));
        match lookup(name) {
            Some(value) => result.extend([&value, rest]),
            None => result.extend(["$", piece]),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::Host;
    use super::super::local::LocalCarrier;
    use super::*;

    #[test]
    fn known_variables_are_replaced_once() {
        let lookup = |name: &str| (name == "A").then(|| "<$A>".to_owned());
        for (text, expected) in
            [("$A/x", "<$A>/x"), ("${A}x", "<$A>x"), ("$Ax $B ${A $", "$Ax $B ${A $"), ("$$A", "$<$A>")]
        {
            assert_eq!(substitute(text, lookup), expected);
        }
    }

    #[tokio::test]
    async fn wildcards_match_within_one_name_and_skip_hidden_ones() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a/x.1", "b/x.2", "b/y", ".c/x.3", "d/{x}"] {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let host = Host::new(Arc::new(LocalCarrier::new(folder.path().into())));
        for (pattern, expected) in
            [("*/x.?", "a/x.1 b/x.2"), ("*/y", "b/y"), (".*/*", ".c/x.3"), ("*x*", ""), ("d/{x}*", "d/{x}"), ("[", "")]
        {
            let found = host.observer().glob(Path::new(""), Path::new(pattern)).await.unwrap();
            assert_eq!(found.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
