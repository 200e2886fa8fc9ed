//! The plan as far as it is known before anything runs. The batches of a play share its tasks.

use serde::Serialize;

use super::{Edge, Node, NodeId, Plan};
use crate::inventory::HostName;
use crate::playbook::{Action, ModuleName, Section, Task};
use crate::source::Origin;

#[derive(Serialize)]
pub struct PlayOutline {
    pub name: String,
    pub at: Origin,
    /// `None` if only the run can tell.
    pub hosts: Option<Vec<HostName>>,
    pub batches: Option<Vec<Vec<HostName>>>,
    /// What is decided while it runs, in words.
    pub run_time: Vec<String>,
    pub tasks: Vec<Entry>,
    pub handlers: Vec<Entry>,
    pub gates: Vec<Entry>,
}

#[derive(Serialize, Default)]
pub struct Entry {
    pub kind: Kind,
    pub name: String,
    pub action: Option<String>,
    pub at: Option<Origin>,
    pub run_time: Vec<String>,
    pub body: Vec<Entry>,
    pub rescue: Vec<Entry>,
    pub always: Vec<Entry>,
}

#[derive(Serialize, Default, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Task,
    Block,
    Role,
    /// Where notified handlers run.
    Flush,
    Handler,
    Gate,
}

impl Plan {
    /// The sequence that starts at one of a node's edges.
    pub fn outline(&self, from: NodeId, edge: Edge) -> Vec<Entry> {
        let sequence = std::iter::successors(self.follow(from, edge), |id| self.follow(*id, Edge::Then));
        let entry = |id: NodeId| match &self.graph[id] {
            Node::GatherFacts(task) | Node::Task(task) | Node::Handler(_, task) | Node::Gate(task) => {
                Some(Entry::of(task))
            }
            Node::Block(role) => Some(Entry {
                kind: if role.is_some() { Kind::Role } else { Kind::Block },
                name: role.as_ref().map_or("block".into(), |role| format!("role {}", role.full_name)),
                body: self.outline(id, Edge::Body),
                rescue: self.outline(id, Edge::Rescue),
                always: self.outline(id, Edge::Always),
                ..Entry::default()
            }),
            Node::Flush => Some(Entry { kind: Kind::Flush, name: "notified handlers".into(), ..Entry::default() }),
            Node::Play | Node::Batch(_) => None,
        };
        sequence.filter_map(entry).collect()
    }
}

impl Entry {
    pub fn of(task: &Task) -> Self {
        let kind = match (task.scope.section, &task.action) {
            (Section::Handlers, _) => Kind::Handler,
            (Section::Gates, _) => Kind::Gate,
            (_, Action::Meta(crate::playbook::Meta::FlushHandlers)) => Kind::Flush,
            (Section::Tasks, _) => Kind::Task,
        };
        let conditions: Vec<String> = task.scope.when.iter().map(|condition| condition.written().to_string()).collect();
        let open = [
            (kind == Kind::Handler, "only if notified".to_owned()),
            (!conditions.is_empty(), format!("only when {}", conditions.join(", and when "))),
            (task.looping.is_some(), "once for each item".into()),
            (matches!(task.action, Action::Include(_)), "what it includes".into()),
            (matches!(task.action, Action::Module { module: ModuleName::Templated(_), .. }), "which module".into()),
        ];
        Self {
            kind,
            name: task.written_title(),
            action: Some(task.action_name.clone()),
            at: Some(task.origin.clone()),
            run_time: open.into_iter().filter_map(|(holds, words)| holds.then_some(words)).collect(),
            ..Self::default()
        }
    }
}
