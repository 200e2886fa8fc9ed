//! Warnings for the user, and the log that `RUST_LOG` switches on. Both go to standard error.

use std::collections::HashSet;
use std::fmt::Debug;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{EnvFilter, LevelFilter, Targets};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, fmt};

use crate::source::USER_WARNINGS;

pub fn start() {
    let wanted = EnvFilter::builder().with_default_directive(LevelFilter::OFF.into()).from_env_lossy();
    let log = fmt::layer().with_writer(std::io::stderr).with_filter(wanted);
    let warnings = Warnings::default().with_filter(Targets::new().with_target(USER_WARNINGS, Level::WARN));
    // A program that embeds the library keeps the subscriber that it has installed.
    let _ = tracing_subscriber::registry().with(log).with(warnings).try_init();
}

#[derive(Default)]
struct Warnings {
    shown: Mutex<HashSet<String>>,
}

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, message: &dyn Debug| {
            let line = format!("[WARNING]: {message:?}");
            if self.shown.lock().insert(line.clone()) {
                super::note(&line);
            }
        });
    }
}
