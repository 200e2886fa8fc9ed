//! `--junit`: a suite for each play, and a case for each task on each host.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::digest::Digest;
use super::outcome::{Ending, Outcome};
use super::text::{one_line, printable, shortened};
use super::{Event, Heading, News, Verdict, wording};

const LONGEST_MESSAGE: usize = 200;

#[derive(Default)]
pub struct JUnit {
    plays: Vec<(String, Vec<TestCase>)>,
    /// Readers take cases of one name for one case, in which a pass would hide a failure.
    seen: HashMap<(String, String), usize>,
}

impl JUnit {
    /// The digest has seen the event, and `took` is what it returned.
    pub fn take_in(&mut self, event: &Event, took: Option<Duration>, digest: &Digest) {
        let failure = || {
            digest.failures.last().map_or_else(TestCaseStatus::success, |failure| {
                let kind = if failure.unreachable { NonSuccessKind::Error } else { NonSuccessKind::Failure };
                trouble(kind, &format!("{}\nat {}", failure.message, wording::place(&failure.origin)))
            })
        };
        match (event, took) {
            (Event::BatchStarted { play, place: (1, _), .. }, _) => self.plays.push((xml(play), Vec::new())),
            (Event::Host { task, host, news: News::GateFailed(_) }, Some(took)) => {
                self.add(task, host, failure(), took, None);
            }
            (Event::Host { task, host, news: News::Finished(result) }, Some(took)) => {
                let (status, remark) = match result.verdict {
                    Verdict::Skipped if result.unjudged => (skipped("check mode could not judge it"), None),
                    Verdict::Skipped => (TestCaseStatus::skipped(), None),
                    Verdict::Ok => (TestCaseStatus::success(), result.changed.then_some("changed")),
                    _ if result.ignored => (TestCaseStatus::success(), Some("failed, and was ignored")),
                    _ => (failure(), None),
                };
                self.add(task, host, status, took, remark);
            }
            (Event::Host { host, news: News::Rescued, .. }, _) => self.rescue(host),
            (Event::GateListed { task, hosts }, _) => {
                hosts
                    .iter()
                    .for_each(|host| self.add(task, host, skipped("not tried in check mode"), Duration::ZERO, None));
            }
            _ => {}
        }
    }

    fn add(&mut self, task: &Heading, host: &str, status: TestCaseStatus, took: Duration, remark: Option<&str>) {
        let (title, host) = (xml(&task.title), xml(host));
        let count = self.seen.entry((title.clone(), host.clone())).and_modify(|count| *count += 1).or_insert(1);
        let mut case = TestCase::new(if *count == 1 { title } else { format!("{title} ({count})") }, status);
        case.set_classname(host).set_time(took);
        case.system_out = remark.map(Into::into);
        if let Some((_, cases)) = self.plays.last_mut() {
            cases.push(case);
        }
    }

    fn rescue(&mut self, host: &str) {
        let host = xml(host);
        let mut cases = self.plays.last_mut().into_iter().flat_map(|(_, cases)| cases).rev();
        if let Some(case) = cases.find(|case| case.classname.as_ref().is_some_and(|name| name.as_str() == host)) {
            case.status = TestCaseStatus::success();
            case.set_system_out("failed, and was rescued");
        }
    }

    pub fn write(mut self, playbooks: &str, ending: &Ending, out: impl Write) -> io::Result<()> {
        let digest = ending.digest;
        for (task, mut hosts) in digest.unfinished() {
            hosts.sort();
            let cut = || trouble(NonSuccessKind::Error, "the run ended before this task did");
            hosts.into_iter().for_each(|host| self.add(task, host, cut(), Duration::ZERO, None));
        }
        // A run that failed never looks green, even if no task is to blame.
        if ending.outcome == Outcome::Failed && (digest.failures.is_empty() || !digest.errors.is_empty()) {
            let reasons = digest.errors.iter().map(|error| error.render());
            let reasons: Vec<_> = reasons.chain(digest.stop.iter().map(|stop| stop.reason.clone())).collect();
            let reason = if reasons.is_empty() { ending.headline() } else { reasons.join("\n") };
            let mut case = TestCase::new("The run", trouble(NonSuccessKind::Error, &reason));
            case.set_classname("quorate");
            self.plays.push((xml(playbooks), vec![case]));
        }
        let mut report = Report::new(xml(playbooks));
        report.set_time(ending.took);
        for (play, cases) in self.plays {
            let mut suite = TestSuite::new(play);
            suite.add_test_cases(cases);
            report.add_test_suite(suite);
        }
        let mut out = BufWriter::new(out);
        report.serialize(&mut out).map_err(io::Error::other)?;
        out.flush()
    }
}

fn skipped(reason: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(reason);
    status
}

fn trouble(kind: NonSuccessKind, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    let first = one_line(&shortened(details.lines().next().unwrap_or_default(), LONGEST_MESSAGE));
    status.set_message(xml(&first)).set_description(xml(details));
    status
}

/// XML cannot hold these two characters, not even escaped.
fn xml(text: &str) -> String {
    printable(text).to_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
