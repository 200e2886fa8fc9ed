//! A run's events follow the edges of its plan.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use petgraph::Direction::Incoming;
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;
use quorate::executor::{Run, Status};
use quorate::plan::{Edge, Node, NodeId};
use quorate::report::{Event, Reporter};
use quorate::settings::Settings;

use crate::project::Project;

const PLAYBOOK: &str = r#"
- hosts: all
  gather_facts: false
  strategy: "{{ strategy }}"
  serial: "{{ batch }}"
  tasks:
    - block:
        - {debug: , changed_when: true, notify: first}
        - {fail: , when: inventory_hostname == 'h1'}
      rescue: [debug: ]
      always: [{include_tasks: inner.yml, loop: [1, 2]}]
    - debug:
  handlers:
    - {name: first, debug: , changed_when: true, notify: second}
    - {name: second, debug: }
  gates: [debug: , debug: ]
- {hosts: all, gather_facts: false, tasks: [debug: ]}
"#;

type Graph = DiGraph<Node, Edge>;

/// Each event's node, and its host if it has one.
#[derive(Default)]
struct Recorder(Mutex<Vec<(NodeId, Option<String>)>>);

impl Reporter for Recorder {
    fn report(&self, event: &Event) {
        let host = if let Event::Host { host, .. } = event { Some(host.to_string()) } else { None };
        self.0.lock().extend(event.node().map(|node| (node, host)));
    }
}

async fn run(hosts: usize, batch: usize, strategy: &str) -> (Graph, Vec<(NodeId, Option<String>)>) {
    let project = Project::new(&format!("h[1:{hosts}]"), PLAYBOOK).with("inner.yml", "- debug:");
    let inventory = vec![project.path("hosts").display().to_string()];
    let settings = Settings {
        inventory,
        extra_vars: quorate::map! { "batch" => batch, "strategy" => strategy },
        ..Settings::default()
    };
    let run = Run::load(Arc::new(settings), Arc::default(), &[project.path("site.yml")]).unwrap();
    let (plan, recorder) = (run.plan(), Arc::new(Recorder::default()));
    assert_eq!(run.execute(recorder.clone()).await, Status::Success);
    (plan.lock().graph().clone(), recorder.0.lock().clone())
}

/// The order that the edges give: a node, its body, its rescue, its always, and then the next.
fn ranks(graph: &Graph) -> HashMap<NodeId, usize> {
    let mut waiting: Vec<NodeId> = graph.externals(Incoming).collect();
    assert_eq!(waiting.len(), 1, "every node but the first play has an edge that leads to it");
    let mut ranks = HashMap::new();
    while let Some(node) = waiting.pop() {
        assert!(ranks.insert(node, ranks.len()).is_none());
        for kind in [Edge::Then, Edge::Always, Edge::Rescue, Edge::Body] {
            // The newest edge comes first, and so is taken last.
            waiting.extend(graph.edges(node).filter(|edge| *edge.weight() == kind).map(|edge| edge.target()));
        }
    }
    ranks
}

fn follows_edges<'a>(graph: &Graph, events: impl Iterator<Item = &'a (NodeId, Option<String>)>) -> bool {
    let ranks = ranks(graph);
    events.map(|(node, _)| ranks[node]).is_sorted()
}

#[tokio::test]
async fn in_lock_step_all_events_follow_the_edges() {
    let (graph, mut events) = run(4, 2, "linear").await;
    assert!(!petgraph::algo::is_cyclic_directed(&graph));
    assert!(follows_edges(&graph, events.iter()));
    let reached = |is_kind: fn(&Node) -> bool| {
        graph.node_indices().filter(|id| is_kind(&graph[*id]) && events.iter().any(|(node, _)| node == id)).count()
    };
    assert_eq!(reached(|node| matches!(node, Node::Batch(_))), 3);
    assert_eq!(reached(|node| matches!(node, Node::Handler(..))), 4);
    assert_eq!(reached(|node| matches!(node, Node::Gate(_))), 4);

    // The same check fails if a gate comes before the handler that it must wait for.
    let gate = events.iter().position(|(node, _)| matches!(graph[*node], Node::Gate(_))).unwrap();
    events.swap(gate - 1, gate);
    assert!(!follows_edges(&graph, events.iter()));
}

#[tokio::test]
async fn under_free_each_hosts_events_follow_the_edges() {
    let (graph, events) = run(4, 2, "free").await;
    for host in ["h1", "h2", "h3", "h4"] {
        let own = || events.iter().filter(|(_, own)| own.as_deref() == Some(host));
        assert!(own().count() >= 10 && follows_edges(&graph, own()), "{host}");
    }
}

#[tokio::test]
async fn the_plan_grows_with_batches_and_not_with_hosts() {
    for strategy in ["linear", "free"] {
        let (few, many) = (run(4, 2, strategy).await.0, run(40, 20, strategy).await.0);
        assert_eq!(few.node_count(), many.node_count(), "{strategy}");
    }
}
