//! A running container, reached by the controller's `docker exec`.

use super::{DockerTarget, HostError};

/// The words before the program to run.
pub fn command(target: &DockerTarget) -> Vec<String> {
    let mut words = vec!["docker".to_owned()];
    words.extend(target.arguments.iter().cloned());
    words.extend(["exec".into(), "--interactive".into()]);
    words.extend(target.user.iter().map(|user| format!("--user={user}")));
    words.extend(target.directory.iter().map(|directory| format!("--workdir={directory}")));
    words.extend(["--".into(), target.container.clone()]);
    words
}

/// `None` if what was said does not come from `docker`.
pub fn explain(said: &str) -> Option<HostError> {
    const PHRASES: [&str; 6] =
        ["from daemon", "docker daemon", "docker api", "no such container", "oci runtime", "unable to find user"];
    let lower = said.to_lowercase();
    let is_theirs = PHRASES.iter().any(|phrase| lower.contains(phrase));
    is_theirs.then(|| HostError::Unreachable(format!("Failed to reach the container via docker: {said}")))
}
