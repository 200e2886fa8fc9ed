//! Tests on containers, over real SSH. A suite's cases run in order and share one lab.
//! The cases of `primitives` need no container.
#![allow(clippy::unwrap_used)]

mod connection;
mod debian;
mod faults;
mod k3s;
mod lab;
mod logins;
mod primitives;
mod process_modules;
mod python;
mod system_modules;
mod workflows;

use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex};

use lab::Lab;
use libtest_mimic::{Arguments, Completion, Trial};

pub struct Suite {
    pub name: &'static str,
    /// The flags of `lab up`.
    pub lab: &'static [&'static str],
    pub cases: &'static [Case],
}

pub type Case = (&'static str, fn(&Lab));

/// Lists cases under the names of their functions.
#[macro_export]
macro_rules! cases {
    ($($case:ident),+ $(,)?) => { &[$((stringify!($case), $case)),+] };
}

#[rustfmt::skip]
const SUITES: &[Suite] = &[
    // Connections
    connection::SUITE,
    faults::SUITE,

    // System modules
    system_modules::SUITE,

    // Python
    python::SUITE,

    // k3s
    k3s::cluster::SUITE,
    workflows::SUITE,
];

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    arguments.test_threads = Some(1);
    let has_docker = Command::new("docker").arg("info").output().is_ok_and(|output| output.status.success());
    let must_run = std::env::var("CI").is_ok_and(|value| value == "true");

    let current: Arc<Mutex<Option<Arc<Lab>>>> = Arc::default();
    let mut trials = primitives::trials();
    let usual = SUITES.iter().map(|suite| (suite, false));
    for (suite, is_long) in
        usual.chain([&faults::LONG_SUITE].into_iter().chain(k3s::LONG_SUITES).map(|suite| (suite, true)))
    {
        for (name, case) in suite.cases {
            let current = current.clone();
            let trial =
                Trial::ignorable_test(format!("{}::{name}", suite.name), move || match (has_docker, must_run) {
                    (false, true) => Err("skipped for want of Docker, which is a failure under CI=true".into()),
                    (false, false) => Ok(Completion::ignored_with("skipped for want of Docker")),
                    (true, _) => {
                        case(&lab_for(suite, &current));
                        Ok(Completion::Completed)
                    }
                });
            trials.push(trial.with_ignored_flag(is_long));
        }
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// Only one lab is up at a time: clusters are heavy.
fn lab_for(suite: &Suite, current: &Mutex<Option<Arc<Lab>>>) -> Arc<Lab> {
    let mut current = current.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    current.take_if(|lab| lab.suite != suite.name);
    current.get_or_insert_with(|| Arc::new(Lab::up(suite.name, suite.lab))).clone()
}
