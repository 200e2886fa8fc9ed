//! `async` and `poll`. A command or a Python module is detached on its host, so it outlives the connection and the run.
//! Any other module runs on the controller. With `poll: 0`, Ansible's takes its place where that can run, and elsewhere
//! it is a job of the [keeper](super::keeper).

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout};

use super::keeper::Order;
use super::result::TaskResult;
use super::site::Site;
use crate::host::{Carrier, Host, HostError, Output, Reply, Request, Write};
use crate::modules::control::job::{Job, Record, TOO_LATE};
use crate::modules::{Failure, Module, Surroundings};
use crate::report::{JobState, Verdict};
use crate::value::{Map, Value};

const DEFAULT_POLL: Duration = Duration::from_secs(15);
const FIRST_POLL: Duration = Duration::from_millis(50);
/// How long after its lifetime a job's host may take to say that it was killed.
const GRACE: Duration = Duration::from_secs(5);
/// Ansible runs these on its controller, and refuses to make jobs of them.
const WITHOUT_ASYNC: &str = "add_host assemble assert async_status copy debug fail fetch group_by include_vars pause \
    raw reboot script set_fact set_stats template unarchive validate_argument_spec wait_for_connection";

pub async fn run(
    module: &'static Module,
    arguments: &Map,
    site: &Arc<Site>,
    lifetime: Duration,
    poll: Option<Duration>,
) -> TaskResult {
    let name = module.short_name();
    if module.name.starts_with("ansible.builtin.") && WITHOUT_ASYNC.split(' ').any(|own| own == name) {
        return Failure::invalid(format!("This action ({name}) does not support async.")).aborting().into();
    }
    if site.check_mode() {
        let result = TaskResult::from(module.call(arguments, &**site).await);
        if poll != Some(Duration::ZERO) || result.verdict == Verdict::Unreachable {
            return result;
        }
        let job = async { Job::new(site.bare_host().await?.observer(), site.templar()).await };
        return job
            .await
            .inspect(|job| job.keep_in_memory(result.as_map()))
            .map_or_else(Into::into, |job| started(&job));
    }
    start_and_poll(module, arguments, site, lifetime, poll.unwrap_or(DEFAULT_POLL))
        .await
        .unwrap_or_else(TaskResult::from)
}

async fn start_and_poll(
    module: &'static Module,
    arguments: &Map,
    site: &Arc<Site>,
    lifetime: Duration,
    poll: Duration,
) -> Result<TaskResult, Failure> {
    let host = site.bare_host().await?;
    let job = Job::new(host.observer(), site.templar()).await?;
    let is_command = matches!(module.short_name(), "command" | "shell");
    if module.needs_python(arguments) || poll.is_zero() && !is_command && site.has_python_twin(module).await {
        let started = TaskResult::from(site.call_foreign(module, arguments, Some((job.clone(), lifetime))).await);
        if !started.values.contains("ansible_job_id") {
            let is_unpollable = started.verdict == Verdict::Ok && !poll.is_zero();
            return if is_unpollable {
                Err(Failure::new("No job id was returned by the async task"))
            } else {
                Ok(started)
            };
        }
    } else if is_command {
        host.write(job.make_folder()).await?;
        let detacher =
            Arc::new(Detacher { host: host.clone(), job: job.clone(), lifetime, detached: AtomicBool::new(false) });
        let result = TaskResult::from(module.call(arguments, &site.through(Host::new(detacher.clone()))).await);
        let record = match detacher.detached.load(Ordering::Relaxed) {
            true => Record::Process {
                values: result.values.into(),
                strip: arguments.get("strip_empty_ends").and_then(Value::to_bool) != Some(false),
            },
            false if result.verdict == Verdict::Unreachable => return Ok(result),
            false => Record::Finished(result.as_map().into()),
        };
        host.write(job.save(record)?).await?;
    } else if poll.is_zero() {
        host.write(job.make_folder()).await?;
        host.write(job.save(Record::running_for(lifetime))?).await?;
        if let Some(order) = Order::new(module, arguments, site, &job, lifetime)?
            && site.assignment.context.keeper.take(&order).await?
        {
            return Ok(started(&job));
        }
        let (arguments, own_site, job) = (arguments.clone(), site.clone(), job.clone());
        site.assignment.context.jobs.lock().push(tokio::spawn(async move {
            let record = Record::Finished(within(lifetime, module, &arguments, &*own_site).await.as_map().into());
            if let Err(failure) = async { Ok::<_, Failure>(host.write(job.save(record)?).await?) }.await {
                own_site.assignment.context.warn(&format!("the result of a task with 'poll: 0' was lost: {failure}"));
            }
        }));
    } else {
        let ending = async {
            let Ok(outcome) = timeout(lifetime, module.call(arguments, &**site)).await else {
                return outlived(&job, lifetime).into();
            };
            let mut result = TaskResult::from(outcome);
            job.mark_finished(&mut result.values);
            result
        };
        return Ok(watched(&job, site, poll, ending).await);
    }
    if poll.is_zero() {
        return Ok(started(&job));
    }
    let ending = async { wait_for(&job, site, lifetime, poll).await.unwrap_or_else(TaskResult::from) };
    Ok(watched(&job, site, poll, ending).await)
}

/// Tells at each `poll` that the job still runs, and then how it has ended.
async fn watched(job: &Job, site: &Site, poll: Duration, ending: impl Future<Output = TaskResult>) -> TaskResult {
    let mut ending = std::pin::pin!(ending);
    loop {
        let Ok(result) = timeout(poll, &mut ending).await else {
            site.tell_of_job(job.id(), JobState::Running);
            continue;
        };
        site.tell_of_job(
            job.id(),
            if result.verdict < Verdict::Failed { JobState::Succeeded } else { JobState::Failed },
        );
        return result;
    }
}

fn started(job: &Job) -> TaskResult {
    TaskResult { changed: true, values: job.marks(false), ..TaskResult::default() }
}

pub async fn within(lifetime: Duration, module: &Module, arguments: &Map, site: &dyn Surroundings) -> TaskResult {
    timeout(lifetime, module.call(arguments, site)).await.map_or_else(|_| too_late(lifetime).into(), TaskResult::from)
}

fn too_late(lifetime: Duration) -> Failure {
    Failure::new(format!("{TOO_LATE} - {}s", lifetime.as_secs()))
}

fn outlived(job: &Job, lifetime: Duration) -> Failure {
    too_late(lifetime).with("async_result", job.marks(false))
}

/// Between the looks at a job.
fn growing_pauses() -> impl FnMut() -> Duration {
    let mut next = FIRST_POLL;
    move || {
        let pause = next;
        next = pause.saturating_add(pause / 2);
        pause
    }
}

/// A connection that breaks meanwhile is made again: that is what many tasks use `async` for.
async fn wait_for(job: &Job, site: &Site, lifetime: Duration, poll: Duration) -> Result<TaskResult, Failure> {
    let (end, mut next_pause) = (Instant::now() + lifetime + GRACE, growing_pauses());
    loop {
        sleep(next_pause().min(poll).min(end.saturating_duration_since(Instant::now()))).await;
        let look = async {
            let host = site.bare_host().await?;
            let Some(values) = job.result(host.observer()).await? else { return Ok(None) };
            for removal in job.removals() {
                host.write(removal).await?;
            }
            let is_late = values.get("msg").and_then(Value::as_str) == Some(TOO_LATE);
            Ok::<_, Failure>(Some(if is_late {
                outlived(job, lifetime).into()
            } else {
                TaskResult::from(site.outcome_of(values))
            }))
        };
        match look.await {
            Ok(Some(result)) => return Ok(result),
            Ok(None) if Instant::now() >= end => return Err(outlived(job, lifetime)),
            Err(failure) if Instant::now() >= end || failure.kind != crate::modules::FailureKind::Unreachable => {
                return Err(failure);
            }
            _ => {}
        }
    }
}

/// The `delay` before a retry. After an `async_status` that found its job running, it ends with the job.
pub async fn wait_to_retry(module: &Module, last: &TaskResult, site: &Site, delay: Duration) {
    let is_running = module.short_name() == "async_status" && last.values.get("finished") == Some(&false.into());
    let id = last.values.get("ansible_job_id").filter(|_| is_running && !last.values.contains("erased"));
    let job_ends = async {
        let host = site.bare_host().await.ok()?;
        let job = Job::named(&id?.to_string(), host.observer(), site.templar()).await.ok()?;
        let mut next_pause = growing_pauses();
        while !job.has_ended(host.observer()).await.ok()? {
            sleep(next_pause()).await;
        }
        Some(())
    };
    tokio::select! {
        () = sleep(delay) => {}
        Some(()) = job_ends, if id.is_some() => {}
    }
}

/// Lets `command` do all that it does, except that its process is started and left running.
struct Detacher {
    host: Host,
    job: Job,
    lifetime: Duration,
    detached: AtomicBool,
}

impl Carrier for Detacher {
    fn request(&self, request: Request) -> BoxFuture<'_, Result<Reply, HostError>> {
        Box::pin(async move {
            match request {
                Request::Read(read) => self.host.observer().ask(read).await,
                Request::Write(Write::Run(process)) => {
                    self.host.write(self.job.detach(process, self.lifetime, None)).await?;
                    self.detached.store(true, Ordering::Relaxed);
                    Ok(Reply::Output(Output::default()))
                }
                Request::Write(write) => self.host.write(write).await,
            }
        })
    }
}
