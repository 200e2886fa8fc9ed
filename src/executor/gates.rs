//! Gates: tasks that every host of a batch must pass before the run goes on.

use std::cell::RefCell;
use std::time::Duration;

use tokio::time::{Instant, interval_at, sleep_until, timeout_at};

use super::Fatal;
use super::batch::Batch;
use super::errand::Errand;
use super::play::Cause;
use super::result::{CENSORED, TaskResult};
use super::state::Seat;
use super::walk::Cover;
use crate::interrupt;
use crate::plan::{Edge, Node, NodeId};
use crate::report::{Event, News, Part, Unmet, Verdict};
use crate::source::Diagnostic;
use crate::value::{Map, Value};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(300);
/// What the first attempt may take, however short the deadline.
const FIRST_ATTEMPT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const PAUSE: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(15);
const SHOWN_LINES: usize = 20;

impl Batch<'_> {
    /// Returns why the run must stop, if it must.
    pub async fn gates(&self, first: Option<NodeId>, seats: &[Seat]) -> Result<Option<Cause>, Fatal> {
        let mut next = first.filter(|_| !seats.is_empty());
        while let Some(id) = next
            && !interrupt::is_asked()
            && let Node::Gate(gate) = self.node(id)
        {
            next = self.follow(id, Edge::Then);
            let assignment = self.assign(id, &gate, seats[0])?;
            if self.rules.check_mode {
                self.context.emit(Event::GateListed { task: &assignment.heading, hosts: &self.names(seats) });
                continue;
            }
            self.context.emit(Event::TaskStarted(&assignment.heading));
            let mut shut = Vec::new();
            for (seat, result) in
                self.for_each(&assignment, seats, async |errand: Errand| errand.pass_gate().await).await
            {
                self.keep(&assignment, seat, &result)?;
                self.count(seat, &result, Cover::default());
                shut.extend((result.verdict == Verdict::Failed).then_some(seat));
            }
            if !shut.is_empty() {
                return Ok(Some(Cause::Gate(assignment.heading.title.clone(), self.names(&shut))));
            }
        }
        Ok(None)
    }
}

impl Errand {
    async fn pass_gate(&self) -> TaskResult {
        let started = Instant::now();
        let last = RefCell::new(None);
        let deadline = self.require_host().and_then(|()| self.deadline()).unwrap_or_else(|error| {
            last.replace(Some(error.into()));
            Duration::ZERO
        });
        let unmet = || self.unmet(last.borrow().as_ref(), started.elapsed(), deadline);
        let mut progress = interval_at(started + PROGRESS_EVERY, PROGRESS_EVERY);
        let mut pulse = interval_at(started + PAUSE, PAUSE);
        let mut polling = std::pin::pin!(interrupt::at_once(self.poll(started, deadline, &last)));
        let passed = loop {
            tokio::select! {
                biased;
                passed = &mut polling => break passed.flatten(),
                _ = pulse.tick() => self.assignment.tell(&self.host, News::GateTried(&unmet())),
                _ = progress.tick() => self.assignment.tell(&self.host, News::GateWaiting(&unmet())),
            }
        };
        match passed {
            // A gate only looks, whatever its module says.
            Some(result) => {
                let result = TaskResult { changed: false, part: Part::Whole, diffs: Vec::new(), ..result };
                self.report(&result);
                result
            }
            None => {
                self.assignment.tell(&self.host, News::GateFailed(&unmet()));
                TaskResult { verdict: Verdict::Failed, ..TaskResult::default() }
            }
        }
    }

    /// Without its variables, a gate could ask another machine, or pass on a default.
    fn require_host(&self) -> Result<(), Diagnostic> {
        match self.assignment.context.store.inventory.read().has_host(&self.host) {
            true => Ok(()),
            false => Err(Diagnostic::new("the host has left the inventory, so it cannot be checked")),
        }
    }

    fn deadline(&self) -> Result<Duration, Diagnostic> {
        let view = self.assignment.context.store.view(&self.assignment.frame, Some(&self.host))?;
        Ok(self.task().scope.seconds("deadline", &view.templar())?.unwrap_or(DEFAULT_DEADLINE))
    }

    /// The result that passed. Each that did not is left in `last`.
    async fn poll(
        &self,
        started: Instant,
        deadline: Duration,
        last: &RefCell<Option<TaskResult>>,
    ) -> Option<TaskResult> {
        let end = started + deadline;
        let (mut cut, mut pause) = (end.max(started + FIRST_ATTEMPT), FIRST_PAUSE);
        while last.borrow().as_ref().is_none_or(|result| !result.invalid) {
            let result = timeout_at(cut, self.run()).await.ok()?;
            if result.verdict < Verdict::Failed {
                return Some(result);
            }
            let gives_up = result.invalid;
            last.replace(Some(result));
            if !gives_up {
                sleep_until(end.min(Instant::now() + pause)).await;
            }
            if Instant::now() >= end {
                break;
            }
            (cut, pause) = (end, PAUSE);
        }
        None
    }

    fn unmet(&self, last: Option<&TaskResult>, waited: Duration, deadline: Duration) -> Unmet {
        let (wanted, seen) = match last {
            None => (None, "no answer: the first attempt has not ended".to_owned()),
            Some(result) if result.hidden => (None, CENSORED.to_owned()),
            Some(result) => {
                let items =
                    result.values.get("results").and_then(Value::as_list).filter(|_| result.part == Part::Summary);
                let is_broken = |item: &&Map| {
                    ["failed", "unreachable"].iter().any(|flag| item.get(flag).is_some_and(Value::is_truthy))
                };
                let values = items
                    .unwrap_or_default()
                    .iter()
                    .filter_map(Value::as_map)
                    .find(is_broken)
                    .unwrap_or(&result.values);
                (values.get("wanted").map(Value::to_string), seen_in(values))
            }
        };
        Unmet { wanted: wanted.unwrap_or_else(|| self.assignment.heading.title.clone()), seen, waited, deadline }
    }
}

/// What a failed attempt saw, in its module's own words.
fn seen_in(values: &Map) -> String {
    let text = |name: &str| {
        values.get(name).filter(|value| value.is_truthy()).map(|value| value.to_string().trim_end().to_owned())
    };
    let item =
        text("ansible_loop_var").and_then(|name| text(&name)).map(|item| format!("item {item}: ")).unwrap_or_default();
    if let Some(seen) = text("seen") {
        return item + &seen;
    }
    let judged = values
        .get("failed_when_result")
        .filter(|outcome| outcome.is_truthy())
        .map(|outcome| format!("failed_when: {outcome}"));
    let parts = [
        text("msg"),
        judged,
        text("until"),
        text("assertion"),
        text("rc").map(|rc| format!("rc={rc}")),
        text("stdout"),
        text("stderr"),
    ];
    let all = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
    let mut lines: Vec<&str> = all.lines().collect();
    if lines.len() > SHOWN_LINES {
        lines.splice(SHOWN_LINES / 2..lines.len() - SHOWN_LINES / 2, ["..."]);
    }
    item + &if lines.is_empty() { "the condition was false".to_owned() } else { lines.join("\n") }
}
