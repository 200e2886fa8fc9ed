//! Programs and TCP connections.

use std::path::Path;
use std::time::Duration;

use super::Shell;
use super::job::{Fault, Job, Kind};
use crate::host::{HostError, Output, Process};

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Scripts for `q_connect`. The first byte says that the connection has opened.
const CONNECTED: &str = "echo >&3";
const LISTEN: &str = "echo >&3; exec >&3 2>&-; dd bs=65536 count=1; timeout 0.1 dd bs=1 count=65536";

impl Shell {
    pub(super) async fn run(&self, process: &Process) -> Result<Output, HostError> {
        self.wait_for(process, self.launch("q_wait_for", process).map(Job::writing)).await
    }

    pub(super) async fn probe(&self, process: &Process) -> Result<Output, HostError> {
        self.wait_for(process, self.launch("q_probe", process)).await
    }

    async fn wait_for(&self, process: &Process, job: Result<Job<'_>, Fault>) -> Result<Output, HostError> {
        let ran = async {
            let outcome = self.session.run(job?).await?;
            if outcome.has_started { Ok(outcome.output) } else { Err(Fault::of(&outcome.output)) }
        };
        ran.await.map_err(|fault| fault.doing("run", name(process)))
    }

    pub(super) async fn detach(&self, process: &Process) -> Result<(), HostError> {
        let started = async { self.call(self.launch("q_detach", process)?.writing()).await };
        started.await.map(drop).map_err(|fault| fault.doing("run", name(process)))
    }

    fn launch<'a>(&self, how: &str, process: &'a Process) -> Result<Job<'a>, Fault> {
        if process.argv.is_empty() {
            return Err(Fault::said("no program was named"));
        }
        if let Some((name, _)) = process.environment.iter().find(|(name, _)| !is_identifier(name)) {
            return Err(Fault::said(format!("a shell cannot pass on the variable '{name}', and the agent cannot run")));
        }
        let own = self.variable(&process.environment, "PATH");
        let system = if process.path_only && own.is_some() { "" } else { SYSTEM_PATH };
        let mut job = Job::new(Kind::Program, "q_launch")
            .word(how)
            .word(self.locate(process.directory.as_deref().unwrap_or(Path::new("."))))
            .words([own.unwrap_or_default(), system])
            .words(process.environment.iter().map(|(name, value)| format!("{name}={value}")))
            .word("--")
            .words(&process.argv)
            .given(&process.stdin);
        job.timeout = process.timeout;
        Ok(job)
    }

    pub(super) async fn connect(&self, host: &str, port: u16, timeout: Duration) -> Result<(), HostError> {
        self.over_tcp(host, port, timeout, CONNECTED).await.map(drop)
    }

    pub(super) async fn greeting(&self, host: &str, port: u16, timeout: Duration) -> Result<Vec<u8>, HostError> {
        self.over_tcp(host, port, timeout, LISTEN).await
    }

    async fn over_tcp(&self, host: &str, port: u16, timeout: Duration, script: &str) -> Result<Vec<u8>, HostError> {
        let failed = |fault: Fault| fault.doing("connect to", format_args!("{host} port {port}"));
        let address = host.trim_start_matches('[').trim_end_matches(']');
        if address.starts_with('-') || address.contains('/') {
            return Err(failed(Fault::said(format!("the name {host} does not resolve"))));
        }
        let mut job = Job::tool("q_connect").words([address, &port.to_string(), script]);
        job.timeout = Some(timeout);
        let outcome = self.session.run(job).await.map_err(failed)?;
        match outcome.output.stdout.split_first() {
            Some((_, heard)) => Ok(heard.to_vec()),
            // A refusal would pass for a closed port.
            None if !outcome.has_started => Err(HostError::Unusable(failed(Fault::of(&outcome.output)).to_string())),
            None if outcome.output.timed_out => Err(failed(Fault::said("connection timed out"))),
            None => Err(failed(Fault::of(&outcome.output))),
        }
    }
}

fn name(process: &Process) -> &str {
    process.argv.first().map_or("a program", String::as_str)
}

pub fn is_identifier(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && name.starts_with(|first: char| !first.is_ascii_digit())
}
