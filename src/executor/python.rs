//! Hands a call that has no native form to `src/python`.

use std::time::Duration;

use super::result::TaskResult;
use super::site::Site;
use crate::foresight;
use crate::host::{HostError, Transport};
use crate::modules::control::job::Job;
use crate::modules::{Failure, Module, Outcome, Surroundings};
use crate::python::modules::{Task, abort, result};
use crate::python::runtime;
use crate::value::Map;

impl Site {
    /// With `background`, a module is started as that job, and the outcome says only so.
    pub async fn call_foreign(&self, module: &Module, given: &Map, background: Option<(Job, Duration)>) -> Outcome {
        match self.foreign_result(module, given, background).await {
            Ok(values) => self.outcome_of(values),
            Err(failure) => Outcome { result: Err(failure), changed: false, diffs: Vec::new(), warnings: Vec::new() },
        }
    }

    pub fn outcome_of(&self, values: Map) -> Outcome {
        let context = &self.assignment.context;
        if !self.hidden && !context.settings.modules.hide_deprecations {
            result::deprecations(&values).for_each(|notice| context.warn(&notice));
        }
        result::outcome(values, self.diff_mode())
    }

    async fn foreign_result(
        &self,
        module: &Module,
        given: &Map,
        background: Option<(Job, Duration)>,
    ) -> Result<Map, Failure> {
        let _disturbance = foresight::disturb().map_err(HostError::from)?;
        if let Some(parameter) = module.lacking_parameter(given) {
            runtime::find(&self.assignment.context.settings).map_err(|mut error| {
                error.message =
                    format!("'{parameter}' of {} has no native form, and {}", module.short_name(), error.message);
                abort(error)
            })?;
        }
        let task = self.python_task(background)?;
        // Tries the login again, where the user asks for that. An action plugin may never need the host.
        if task.find(module.name).await?.action.is_none() {
            self.bare_host().await?;
        }
        task.run(module.name, given).await
    }

    /// Whether Ansible's form of a native module could run on the host, if that is another machine.
    pub async fn has_python_twin(&self, module: &Module) -> bool {
        let Ok(task) = self.python_task(None) else { return false };
        !matches!(task.target.transport, Transport::Local { .. })
            && runtime::find(task.settings).is_ok()
            && task.find(module.name).await.is_ok_and(|found| found.path.is_some())
            && task.has_recent_python().await.unwrap_or(false)
    }

    fn python_task(&self, background: Option<(Job, Duration)>) -> Result<Task<'_>, Failure> {
        let (assignment, context) = (&*self.assignment, &*self.assignment.context);
        Ok(Task {
            surroundings: self,
            settings: &context.settings,
            pool: &context.pool,
            interpreters: &context.interpreters,
            catalog: &context.catalog,
            library: &assignment.library,
            collections: &assignment.task.scope.collections,
            folder: &assignment.folder,
            target: self.own_target()?.clone(),
            variables: self.variables_of_reached_host().map_err(abort)?,
            environment: self.environment().map_err(abort)?,
            check_mode: self.check_mode(),
            diff_mode: self.diff_mode(),
            no_log: self.hidden,
            delegated: self.delegate.is_some(),
            run_once: assignment.run_once,
            background,
            as_map: |outcome| TaskResult::from(outcome).as_map(),
        })
    }
}
