//! The attributes of the debugger's `task`, `host` and `play_context`.

use super::Session;
use crate::executor::failed_task;
use crate::source::Diagnostic;
use crate::value::{Map, Value};
use crate::{map, secrets};

impl Session<'_, '_> {
    /// Without its arguments.
    pub(super) fn task_object(&self) -> Result<Map, Diagnostic> {
        let mut task = failed_task::describe(&self.errand.assignment, self.result, &self.errand.first_turn()?.templar)?;
        task.remove("args");
        task.insert("vars", masked(self.original.own_vars.clone()));
        Ok(task)
    }

    pub(super) fn host_object(&self) -> Map {
        let (name, inventory) = (&self.errand.host, self.batch.context.store.inventory.read());
        let groups = inventory.groups();
        let holds_it = |members: &Value| members.one_or_many().iter().any(|member| member.as_str() == Some(name));
        map! {
            "name" => name.clone(),
            "address" => name.clone(),
            "vars" => masked(inventory.own_variables(name)),
            "groups" => groups.iter().filter(|(_, members)| holds_it(members)).map(|(group, _)| group).collect::<Value>(),
        }
    }

    /// As in Ansible, what the flags and settings say, whatever the task and the host do.
    pub(super) fn play_context(&self) -> Map {
        let settings = &self.batch.context.settings;
        let login = &settings.connection;
        map! {
            "connection" => login.transport(),
            "remote_user" => login.user.clone(),
            "private_key_file" => login.private_key.clone(),
            "become_user" => login.become_user.clone(),
            "check_mode" => settings.check,
            "diff" => settings.diff,
        }
    }
}

/// Python can print them in any form, and a password that no task has read is known only by its name.
fn masked(variables: Map) -> Value {
    secrets::mask_value(&variables.into(), &secrets::mask_whole)
}
