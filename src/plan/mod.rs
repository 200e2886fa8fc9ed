//! The run as a graph of plays, batches, blocks, tasks, handlers and gates.
//!
//! It grows as the run goes, since `group_by`, includes and failures decide its shape. A node stands
//! for a whole batch, never for one host. Every edge leads to a newer node, so there is no cycle.

mod batches;
pub mod outline;
mod tags;

use std::sync::Arc;

pub use batches::{BatchSize, Order, batch_sizes};
use petgraph::Direction;
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;
pub use tags::TagFilter;

use crate::inventory::HostName;
use crate::playbook::{Role, Step, Task};
use crate::source::Diagnostic;

pub type NodeId = petgraph::graph::NodeIndex;

#[derive(Clone)]
pub enum Node {
    Play,
    Batch(Arc<[HostName]>),
    /// A block, a role's tasks or what an include brought in.
    Block(Option<Arc<Role>>),
    GatherFacts(Arc<Task>),
    Task(Arc<Task>),
    /// Where the handlers run by themselves, after a section of the play.
    Flush,
    /// With its place among the play's handlers.
    Handler(usize, Arc<Task>),
    Gate(Arc<Task>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    /// To the next node, which starts when this one and all that is inside it have ended.
    Then,
    /// To the first node inside. An include has one for each thing that it brought in.
    Body,
    Rescue,
    /// From a batch, this leads to its gates.
    Always,
}

#[derive(Default)]
pub struct Plan {
    graph: DiGraph<Node, Edge>,
}

/// The end of a sequence of nodes, where the next one goes.
#[derive(Clone, Copy)]
pub struct Tail(Option<(NodeId, Edge)>);

impl Tail {
    pub const START: Self = Self(None);

    pub fn of(parent: NodeId, edge: Edge) -> Self {
        Self(Some((parent, edge)))
    }
}

/// Whether the run's tags select a task.
pub type Selects<'a> = &'a dyn Fn(&Task) -> Result<bool, Diagnostic>;

impl Plan {
    pub fn graph(&self) -> &DiGraph<Node, Edge> {
        &self.graph
    }

    pub fn follow(&self, from: NodeId, edge: Edge) -> Option<NodeId> {
        self.graph.edges(from).find(|found| *found.weight() == edge).map(|found| found.target())
    }

    /// The tasks that follow `current` if none fails, as far as the graph knows them. Nodes are
    /// numbered in the order of the playbook, until the start of what an include or a flush added.
    pub fn upcoming(&self, current: NodeId) -> impl Iterator<Item = (NodeId, Arc<Task>)> {
        let after = move |id: &NodeId| {
            let next = NodeId::new(id.index() + 1);
            self.graph.node_weight(next)?;
            let edge = self.graph.edges_directed(next, Direction::Incoming).next()?;
            match (edge.weight(), &self.graph[edge.source()], &self.graph[next]) {
                (Edge::Rescue, ..) => {
                    self.follow(edge.source(), Edge::Always).or(self.follow(edge.source(), Edge::Then))
                }
                (Edge::Body, Node::Task(_) | Node::Handler(..), _) => None,
                (_, _, Node::Task(_) | Node::Block(_) | Node::Flush) => Some(next),
                _ => None,
            }
        };
        std::iter::successors(after(&current), after).filter_map(|id| match &self.graph[id] {
            Node::Task(task) => Some((id, task.clone())),
            _ => None,
        })
    }

    pub fn append(&mut self, tail: &mut Tail, node: Node) -> NodeId {
        let id = self.graph.add_node(node);
        if let Some((from, edge)) = tail.0.replace((id, Edge::Then)) {
            self.graph.add_edge(from, id, edge);
        }
        id
    }

    /// A section in which the tags select nothing gets no edge, and so does not count as a `rescue`.
    pub fn append_steps(&mut self, tail: &mut Tail, steps: &[Step], selects: Selects) -> Result<(), Diagnostic> {
        for step in steps {
            match step {
                _ if !selects_any(std::slice::from_ref(step), selects)? => {}
                Step::Task(task) => drop(self.append(tail, Node::Task(task.clone()))),
                Step::Block(block) => {
                    let id = self.append(tail, Node::Block(block.role.clone()));
                    for (edge, steps) in
                        [(Edge::Body, &block.body), (Edge::Rescue, &block.rescue), (Edge::Always, &block.always)]
                    {
                        self.append_steps(&mut Tail::of(id, edge), steps, selects)?;
                    }
                    // As in Ansible, a role rescues even if it has no task to run.
                    if self.follow(id, Edge::Rescue).is_none() && selects_a_role(&block.rescue, selects) {
                        self.append(&mut Tail::of(id, Edge::Rescue), Node::Block(None));
                    }
                }
            }
        }
        Ok(())
    }
}

fn selects_a_role(steps: &[Step], selects: Selects) -> bool {
    let mut found = false;
    Step::visit(steps, &mut |step| {
        if let Step::Block(block) = step {
            found |= block.role_end.as_ref().is_some_and(|end| selects(end).unwrap_or(false));
        }
    });
    found
}

fn selects_any(steps: &[Step], selects: Selects) -> Result<bool, Diagnostic> {
    for step in steps {
        let selected = match step {
            Step::Task(task) => selects(task)?,
            Step::Block(block) => {
                selects_any(&block.body, selects)?
                    || selects_any(&block.rescue, selects)?
                    || selects_any(&block.always, selects)?
            }
        };
        if selected {
            return Ok(true);
        }
    }
    Ok(false)
}
