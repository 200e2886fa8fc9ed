//! Warnings for the user, and the log that `-vv` and `RUST_LOG` switch on.
//! Both go to standard error: during a run, by way of its reports.

use std::collections::HashSet;
use std::fmt::Debug;
use std::io;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{EnvFilter, FilterExt, LevelFilter, Targets, dynamic_filter_fn, filter_fn};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, fmt};

use crate::report::{self, Reporter, Reports};
use crate::source::USER_WARNINGS;

static VERBOSITY: AtomicU8 = AtomicU8::new(0);
static REPORTS: Mutex<Weak<Reports>> = Mutex::new(Weak::new());

pub fn start() {
    let named = EnvFilter::builder().with_default_directive(LevelFilter::OFF.into()).from_env_lossy();
    let ours = filter_fn(|site| site.target().starts_with("quorate") && site.target() != USER_WARNINGS);
    let wanted = named.or(ours.and(dynamic_filter_fn(|site, _| is_verbose_enough(site))));
    let log = fmt::layer().with_writer(|| LogLine).with_filter(wanted);
    let warnings = Warnings::default().with_filter(Targets::new().with_target(USER_WARNINGS, Level::WARN));
    // A program that embeds the library keeps the subscriber that it has installed.
    let _ = tracing_subscriber::registry().with(log).with(warnings).try_init();
}

pub fn set_verbosity(verbosity: u8) {
    VERBOSITY.store(verbosity, Ordering::Relaxed);
}

pub fn send_to(reports: &Arc<Reports>) {
    *REPORTS.lock() = Arc::downgrade(reports);
}

fn reports() -> Option<Arc<Reports>> {
    REPORTS.lock().upgrade()
}

/// One `-v` only adds the results of tasks.
fn is_verbose_enough(site: &Metadata) -> bool {
    match VERBOSITY.load(Ordering::Relaxed) {
        0 | 1 => false,
        2 => *site.level() <= Level::INFO,
        3 => *site.level() <= Level::DEBUG,
        _ => true,
    }
}

/// The formatter writes each line whole.
struct LogLine;

impl io::Write for LogLine {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(bytes);
        reports().map_or_else(|| super::note(line.trim_end()), |reports| reports.log(line.trim_end()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
struct Warnings {
    shown: Mutex<HashSet<String>>,
}

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, message: &dyn Debug| {
            let warning = format!("{message:?}");
            match reports() {
                _ if !self.shown.lock().insert(warning.clone()) => {}
                Some(reports) => reports.report(&report::Event::Warning(&warning)),
                None => super::note(&format!("[WARNING]: {warning}")),
            }
        });
    }
}
