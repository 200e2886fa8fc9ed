//! `wait_for_connection`, and the patient asking that `reboot` shares with it.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use crate::host::{Output, Process};
use crate::modules::{Call, Failure, FailureKind, Module, Parameter, Report, Type};

pub static WAIT_FOR_CONNECTION: Module =
    Module::new("ansible.builtin.wait_for_connection", "Waits until the host can be used.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

const PARAMETERS: &[Parameter] = &[
    Parameter::new("timeout", Type::Int, "Seconds to wait in all.").default("600"),
    Parameter::new("delay", Type::Int, "Seconds before the first try.").default("0"),
    Parameter::new("sleep", Type::Int, "Seconds between tries.").default("1"),
    Parameter::new("connect_timeout", Type::Int, "Seconds before a silent connection is given up.").default("5"),
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    if call.check_mode() {
        return Ok(Report { skipped: true, harmless: true, ..Report::default() });
    }
    let (args, started) = (&call.args, Instant::now());
    sleep(args.seconds("delay")).await;
    let patience = Patience {
        total: args.seconds("timeout"),
        silence: args.seconds("connect_timeout"),
        pause: args.seconds("sleep"),
    };
    let outcome = patience.repeat(call, "true", |_| Ok(())).await;
    let elapsed = started.elapsed().as_secs();
    match outcome {
        Ok(()) => Ok(Report::default().with("elapsed", elapsed)),
        Err(seen) => {
            Err(Failure::new(format!("timed out waiting for ping module test: {seen}")).with("elapsed", elapsed))
        }
    }
}

pub(super) struct Patience {
    pub total: Duration,
    /// How long a connection that is open may take to answer.
    pub silence: Duration,
    pub pause: Duration,
}

impl Patience {
    /// Runs a read-only command line until it succeeds and is accepted. The error is what was last seen.
    pub async fn repeat(
        &self,
        call: &Call<'_>,
        line: &str,
        accept: impl Fn(&Output) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut seen = "no answer".to_owned();
        let attempts = async {
            loop {
                seen = match self.attempt(call, line).await {
                    Ok(output) => match accept(&output) {
                        Ok(()) => return true,
                        Err(objection) => objection,
                    },
                    Err(failure) if failure.kind == FailureKind::Invalid => {
                        seen = failure.message;
                        return false;
                    }
                    Err(failure) => failure.message,
                };
                sleep(self.pause).await;
            }
        };
        if timeout(self.total, attempts).await == Ok(true) { Ok(()) } else { Err(seen) }
    }

    async fn attempt(&self, call: &Call<'_>, line: &str) -> Result<Output, Failure> {
        let host = call.host().await?;
        // A machine that went down without a word leaves a connection that only looks open.
        let Ok(alive) = timeout(self.silence.max(Duration::from_secs(1)), host.identity()).await else {
            call.disconnect().await;
            return Err(Failure::new("the connection is silent"));
        };
        alive?;
        ask(call, line).await
    }
}

pub(super) async fn ask(call: &Call<'_>, line: &str) -> Result<Output, Failure> {
    match call.host().await?.probe(Process::new(["/bin/sh", "-c", line])).await? {
        output if output.succeeded() => Ok(output),
        output => Err(Failure::new(format!("`{line}` ended with {}: {}", output.status, output.stderr_text().trim()))),
    }
}
