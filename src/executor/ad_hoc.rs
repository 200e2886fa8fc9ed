//! `quorate exec`: a play of one task.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Fatal, Run, Status};
use crate::playbook::Playbook;
use crate::settings::Settings;
use crate::source::{Diagnostic, Origin, Source};
use crate::value::Value;
use crate::vault::Keyring;
use crate::yaml::{self, Kind, Node};

/// The one task of `quorate exec`.
#[derive(Debug, Clone, Default)]
pub struct AdHoc {
    pub pattern: String,
    pub module: String,
    /// `key=value` words, a command line or a JSON object.
    pub arguments: String,
    /// `-B`, in seconds.
    pub background: Option<u64>,
    /// `-P`, in seconds.
    pub poll: Option<u64>,
    pub playbook_dir: Option<PathBuf>,
}

impl Run {
    pub fn ad_hoc(settings: Arc<Settings>, keyring: Arc<Keyring>, task: &AdHoc) -> Result<Self, Fatal> {
        let mut run = Self::empty(settings, keyring, &task.pattern)?;
        let play = run.loader.single_play(&task.as_play()?, task.playbook_dir.as_deref()).map_err(|error| {
            // Ansible fails each host for it.
            let is_unknown = run.loader.modules().find(&task.module, &[]).is_err();
            let fatal = Fatal::from(error);
            Fatal { status: if is_unknown { Status::HostsFailed } else { fatal.status }, ..fatal }
        })?;
        run.playbooks.push(Playbook { name: "__adhoc_playbook__".into(), in_collection: None, plays: vec![play] });
        Ok(run)
    }
}

impl AdHoc {
    fn as_play(&self) -> Result<Node, Diagnostic> {
        let origin = Origin::start_of(Source::new("<command line>", format!("{} {}", self.module, self.arguments)));
        let node = |kind| Node { kind, origin: origin.clone() };
        let scalar = |value: Value| node(Kind::Scalar(value));
        let mapping = |entries: Vec<(&str, Node)>| {
            node(Kind::Mapping(entries.into_iter().map(|(key, value)| (scalar(key.into()), value)).collect()))
        };
        let arguments = match serde_json::from_str::<serde_json::Map<_, _>>(&self.arguments) {
            Ok(_) => yaml::parse(&Source::new("--args", &self.arguments))?,
            Err(_) => scalar(Value::authored(&self.arguments, &origin)),
        };
        let mut task = vec![(self.module.as_str(), arguments)];
        if let Some(limit) = self.background {
            task.extend([("async", scalar(limit.into())), ("poll", scalar(self.poll.into()))]);
        }
        Ok(mapping(vec![
            ("name", scalar("Ansible Ad-Hoc".into())),
            ("hosts", scalar(Value::authored(&self.pattern, &origin))),
            ("gather_facts", scalar(false.into())),
            ("tasks", node(Kind::Sequence([mapping(task)].into()))),
        ]))
    }
}
