use super::job::Job;
use crate::modules::process::streams;
use crate::modules::{Call, Change, Effect, Failure, Module, Parameter, Report, Type};
use crate::value::Value;

pub static MODULE: Module = Module::new(
    "ansible.builtin.async_status",
    "Asks after a task that was started with `poll: 0`.",
    &[&[
        Parameter::new("jid", Type::Text, "The `ansible_job_id` of that task.").required(),
        Parameter::new("mode", Type::Text, "`cleanup` removes the job's files.")
            .choices(&["status", "cleanup"])
            .default("status"),
    ]],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (host, id) = (call.host().await?, call.args.required_text("jid")?);
    let job = Job::named(id, &host, call.templar()).await?;
    let result = job.result(&host).await?;
    if call.args.text("mode") == Some("cleanup") {
        for removal in job.removals() {
            call.prepare(removal).await?;
        }
        let report = Report::from(streams("", "")).with("started", false).with("finished", false);
        return Ok(report.with("ansible_job_id", id).with("erased", job.marks(true).get("results_file")));
    }
    let Some(mut values) = result else {
        let mut values = job.marks(false);
        values.update(&streams("", ""));
        return Ok(values.into());
    };
    if values.remove("changed").is_some_and(|changed| changed.is_truthy()) {
        call.apply(Change::default()).await?;
    }
    match values.remove("failed").is_some_and(|failed| failed.is_truthy()) {
        true => Err(Failure {
            values: values.clone(),
            ..Failure::new(values.get("msg").map(ToString::to_string).unwrap_or_default())
        }),
        false => {
            let facts = values.get("ansible_facts").and_then(Value::as_map).cloned().map(Effect::Facts);
            let skipped = values.remove("skipped").is_some_and(|skipped| skipped.is_truthy());
            Ok(Report { skipped, effects: facts.into_iter().collect(), ..values.into() })
        }
    }
}
