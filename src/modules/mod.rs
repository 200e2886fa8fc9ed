//! One file per module. A module observes its host and states the changes that it wants;
//! [`Call::apply`] alone decides whether they are made or only described.

mod arguments;
mod call;
mod change;
mod conduct;
pub mod control;
pub mod facts;
pub mod files;
mod foreign;
pub mod network;
mod outcome;
mod parameter;
pub mod process;
mod progress;
pub mod reference;
pub mod service;
pub mod system;
mod table;

pub use arguments::Arguments;
pub use call::{Call, Surroundings};
pub use change::{Change, Diff, Restart};
pub use conduct::Conduct;
use futures_util::future::BoxFuture;
pub use outcome::{Effect, Failure, FailureKind, Outcome, Report};
pub use parameter::{Parameter, Type};
pub use table::{all, find};

use crate::source::Diagnostic;
pub use crate::yaml::key_value::FREE_FORM;

pub type Run = for<'a> fn(&'a Call<'a>) -> BoxFuture<'a, Result<Report, Failure>>;

/// A module's declaration. Validation and the reference pages derive from it.
pub struct Module {
    /// Fully qualified, such as `ansible.builtin.copy`.
    pub name: &'static str,
    /// Other qualified names that lead here.
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    /// In groups, so that modules can share one.
    pub parameters: &'static [&'static [Parameter]],
    pub form: Form,
    /// Arguments that reach the module unrendered, because they are expressions.
    pub unrendered: &'static [&'static str],
    /// Runs once for the whole batch, as `pause` and `add_host` do.
    pub once_per_batch: bool,
    /// `None` for one that Ansible or the project has, and Quorate does not.
    run: Option<Run>,
}

/// What a module takes beside its declared parameters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Named,
    /// A command line, as `_raw_params`. Only a few known `key=value` words are taken out of it.
    Command,
    /// Words that are not `key=value` become `_raw_params`, as the file name of `include_vars`.
    Words,
    /// Any names at all, as `set_fact` takes.
    Open,
}

pub fn no_free_form(module: &str) -> Diagnostic {
    Diagnostic::new(format!("{module} takes no free-form text"))
        .help("give the arguments as `name: value` or `name=value`")
}

impl Module {
    pub const fn new(
        name: &'static str,
        summary: &'static str,
        parameters: &'static [&'static [Parameter]],
        run: Run,
    ) -> Self {
        Self::declared(name, summary, parameters, Some(run))
    }

    const fn declared(
        name: &'static str,
        summary: &'static str,
        parameters: &'static [&'static [Parameter]],
        run: Option<Run>,
    ) -> Self {
        Self { name, aliases: &[], summary, parameters, form: Form::Named, unrendered: &[], once_per_batch: false, run }
    }

    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub const fn unrendered(self, unrendered: &'static [&'static str]) -> Self {
        Self { unrendered, ..self }
    }

    pub const fn once_per_batch(self) -> Self {
        Self { once_per_batch: true, ..self }
    }

    pub fn parameters(&self) -> impl Iterator<Item = &'static Parameter> + use<> {
        self.parameters.iter().copied().flatten()
    }

    pub fn short_name(&self) -> &'static str {
        self.name.rsplit('.').next().unwrap_or(self.name)
    }
}
