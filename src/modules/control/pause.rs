use std::time::Duration;

use jiff::Zoned;

use crate::interrupt::{self, Cause};
use crate::modules::process::command::times;
use crate::modules::process::streams;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::Value;

pub static MODULE: Module = Module::new(
    "ansible.builtin.pause",
    "Waits for a time, or for the user.",
    &[&[
        Parameter::new("seconds", Type::Float, "How long to wait: at least one second."),
        Parameter::new("minutes", Type::Float, "How long to wait."),
        Parameter::new("prompt", Type::Text, "What to say. Without a time, the answer is `user_input`."),
        Parameter::new("echo", Type::Bool, "Shows what is typed.").default("true"),
    ]],
    |call| Box::pin(run(call)),
)
.once_per_batch();

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    args.at_most_one_of(&["minutes", "seconds"])?;
    let whole = |name| Some(args.get(name)?.to_duration()?.as_secs());
    let seconds = whole("seconds").or(whole("minutes").map(|minutes| minutes * 60)).map(|seconds| seconds.max(1));
    let (started, mut answer) = (Zoned::now(), None);
    match seconds {
        Some(seconds) => {
            interrupt::at_once(sleep(call, seconds)).await;
        }
        None => {
            let question = args.text("prompt").unwrap_or("Press enter to continue, Ctrl+C to interrupt");
            answer = call.ask(&format!("{question}:\n"), args.flag("echo")).await;
            if answer.is_none() {
                call.warn("not waiting for an answer to the prompt, since there is no terminal");
            }
        }
    }
    if interrupt::is_asked() {
        return Err(Failure::new("the pause was interrupted").aborting());
    }
    let stopped = Zoned::now();
    let taken = started.duration_until(&stopped).as_secs_f64();
    let (amount, unit) = if args.get("seconds").is_some() { (taken, "seconds") } else { (taken / 60.0, "minutes") };
    let mut values = streams(&format!("Paused for {} {unit}", Value::from((amount * 100.0).round() / 100.0)), "");
    let mut moments = times(&started, &stopped);
    values.update(
        &crate::map! { "start" => moments.remove("start"), "stop" => moments.remove("end"), "delta" => taken as i64 },
    );
    Ok(Report::from(values)
        .with("rc", 0)
        .with("echo", args.flag("echo"))
        .with("user_input", answer.unwrap_or_default()))
}

/// At a terminal, Ctrl-C lets the user choose between going on early and ending the run.
async fn sleep(call: &Call<'_>, seconds: u64) {
    let time = Duration::from_secs(seconds);
    let attended = crate::prompt::is_attended(&std::io::stdin()).then(|| interrupt::sleep_until_ctrl_c(time));
    let prompt = call.args.text("prompt").map(|text| format!(": {text}")).unwrap_or_default();
    call.announce(&format!("Pausing for {seconds} seconds{prompt}"));
    let Some(attended) = attended else { return tokio::time::sleep(time).await };
    if attended.await {
        let answer = call.ask("\nType C to continue the play or A to abort, and press Enter: ", true).await;
        if !answer.is_some_and(|answer| answer.trim().eq_ignore_ascii_case("c")) {
            interrupt::ask(Cause::CtrlC);
        }
    }
}
