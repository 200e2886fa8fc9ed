//! A running container, reached by the controller's `docker exec`.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::stream::broken_connection;
use super::{DockerTarget, HostError};

/// As `ssh` is told: a look every 15 s, and a frozen host is given up after a minute.
const LOOK_EVERY: Duration = Duration::from_secs(15);
const LONGEST_SILENCE: Duration = Duration::from_secs(45);

/// Lacks only the program to run.
pub fn command(target: &DockerTarget) -> Command {
    let mut docker = Command::new("docker");
    docker.args(&target.arguments).args(["exec", "--interactive"]).args(target.privileged.then_some("--privileged"));
    docker.args(target.user.iter().map(|user| format!("--user={user}")));
    docker.args(target.directory.iter().map(|directory| format!("--workdir={directory}")));
    // Under other names, values stay off the command line, and `HOME` or `DOCKER_HOST` cannot steer `docker` itself.
    let mut unpack = String::new();
    for (number, assignment) in target.environment.iter().enumerate() {
        let name = format!("QUORATE_ENV_{number}");
        docker.env(&name, assignment.expose()).arg(format!("--env={name}"));
        unpack += &format!("export \"${name}\"; unset {name}; ");
    }
    docker.args(["--", &target.container]);
    if !unpack.is_empty() {
        docker.args(["/bin/sh", "-c", &(unpack + r#"exec "$@""#), "sh"]);
    }
    docker
}

/// Ends only if the container stops answering. The streams of one that is paused just stay open.
pub async fn freezing(target: &DockerTarget) -> HostError {
    loop {
        sleep(LOOK_EVERY).await;
        // As root, since a process of the task's user could be in the task's way.
        let mut look = command(&DockerTarget { user: Some("0".into()), directory: None, ..target.clone() });
        look.args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).process_group(0).kill_on_drop(true);
        match timeout(LONGEST_SILENCE, look.output()).await {
            Err(_) => return broken_connection("docker does not answer"),
            Ok(Ok(output)) if String::from_utf8_lossy(&output.stderr).contains("is paused") => {
                return broken_connection("the container is paused");
            }
            Ok(_) => {}
        }
    }
}

/// `None` if what was said does not come from `docker`.
pub fn explain(said: &str) -> Option<HostError> {
    const PHRASES: [&str; 6] =
        ["from daemon", "docker daemon", "docker api", "no such container", "oci runtime", "unable to find user"];
    let lower = said.to_lowercase();
    let is_theirs = PHRASES.iter().any(|phrase| lower.contains(phrase));
    is_theirs.then(|| HostError::Unreachable(format!("Failed to reach the container via docker: {said}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Secret;

    #[test]
    fn a_name_is_never_an_option_and_a_value_never_an_argument() {
        let target = DockerTarget {
            container: "--rm".into(),
            user: None,
            directory: None,
            environment: vec![Secret::new("TOKEN=secret")],
            privileged: true,
            arguments: Vec::new(),
            connect_timeout: Default::default(),
        };
        let line = command(&target).as_std().get_args().collect::<Vec<_>>().join(" ".as_ref()).into_string().unwrap();
        assert!(line.starts_with("exec --interactive --privileged --env=QUORATE_ENV_0 -- --rm "), "{line}");
        assert!(!line.contains("secret"), "{line}");
    }
}
