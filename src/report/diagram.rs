//! `quorate plan`, as a graph for Graphviz or Mermaid.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::outline::label;
use super::text::{inert, one_line, some_of};
use crate::plan::outline::{Entry, Kind, PlayOutline};

#[derive(Clone, Copy)]
enum Shape {
    Play,
    Batch,
    Step,
    Gate,
}

struct Figure {
    shape: Shape,
    text: String,
    /// Something about it is only known at run time.
    is_open: bool,
}

/// An edge without a label leads to what comes next. One with a label leads inside.
#[derive(Default)]
pub struct Diagram(DiGraph<Figure, Option<&'static str>>);

impl Diagram {
    pub fn of(plays: &[PlayOutline]) -> Self {
        let mut diagram = Self::default();
        let plays: Vec<_> = plays.iter().map(|play| diagram.play(play)).collect();
        diagram.chain(&plays);
        diagram
    }

    fn play(&mut self, play: &PlayOutline) -> NodeIndex {
        let open = play.run_time.iter().map(|open| format!("\n[at run time: {}]", one_line(open)));
        let text = format!("Play: {}{}", one_line(&play.name), open.collect::<String>());
        let node = self.add(Shape::Play, text, !play.run_time.is_empty());
        let batches: Vec<_> = match &play.batches {
            None => vec![self.add(Shape::Batch, "Each batch".into(), true)],
            Some(batches) => {
                let text = |(number, hosts): (usize, &Vec<_>)| one_line(&format!("Batch {number}: {}", some_of(hosts)));
                (1usize..).zip(batches).map(text).map(|text| self.add(Shape::Batch, text, false)).collect()
            }
        };
        let Some(first) = self.chain(&batches) else { return node };
        self.0.add_edge(node, first, Some("batches"));
        let handlers = self.entries(&play.handlers, None);
        for (name, entries) in [("tasks", &play.tasks), ("gates", &play.gates)] {
            let start = self.entries(entries, handlers);
            batches.iter().for_each(|batch| self.lead(*batch, start, name));
        }
        node
    }

    /// Returns the first.
    fn entries(&mut self, entries: &[Entry], handlers: Option<NodeIndex>) -> Option<NodeIndex> {
        let mut nodes = Vec::new();
        for entry in entries {
            let shape = if entry.kind == Kind::Gate { Shape::Gate } else { Shape::Step };
            let node = self.add(shape, label(entry, "\n"), !entry.run_time.is_empty());
            for (name, inner) in [("tasks", &entry.body), ("rescue", &entry.rescue), ("always", &entry.always)] {
                let start = self.entries(inner, handlers);
                self.lead(node, start, name);
            }
            self.lead(node, handlers.filter(|_| entry.kind == Kind::Flush), "handlers");
            nodes.push(node);
        }
        self.chain(&nodes)
    }

    fn add(&mut self, shape: Shape, text: String, is_open: bool) -> NodeIndex {
        self.0.add_node(Figure { shape, text, is_open })
    }

    fn lead(&mut self, from: NodeIndex, to: Option<NodeIndex>, name: &'static str) {
        if let Some(to) = to {
            self.0.add_edge(from, to, Some(name));
        }
    }

    fn chain(&mut self, nodes: &[NodeIndex]) -> Option<NodeIndex> {
        for pair in nodes.windows(2) {
            self.0.add_edge(pair[0], pair[1], None);
        }
        nodes.first().copied()
    }

    pub fn dot(&self) -> String {
        let nodes = self.0.node_weights().enumerate().map(|(id, figure)| {
            let shape = match figure.shape {
                Shape::Play => "folder",
                Shape::Batch => "box3d",
                Shape::Step => "box",
                Shape::Gate => "hexagon",
            };
            let text =
                figure.text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
            format!(
                "  n{id} [shape={shape}, label=\"{text}\"{}];\n",
                if figure.is_open { ", style=dashed" } else { "" }
            )
        });
        let edges = self.0.edge_references().map(|edge| {
            let inside = edge.weight().map(|name| format!(" [style=dotted, label=\"{name}\"]")).unwrap_or_default();
            format!("  n{} -> n{}{inside};\n", edge.source().index(), edge.target().index())
        });
        inert(&format!("digraph plan {{\n{}}}\n", nodes.chain(edges).collect::<String>()))
    }

    pub fn mermaid(&self) -> String {
        let escaped = |character: char| match character {
            '\n' => "<br>".to_owned(),
            _ if character.is_alphanumeric() || " ,.:/'-".contains(character) => character.into(),
            _ => format!("#{};", u32::from(character)),
        };
        let nodes = self.0.node_weights().enumerate().map(|(id, figure)| {
            let (open, close) = match figure.shape {
                Shape::Play => ("([", "])"),
                Shape::Batch => ("[[", "]]"),
                Shape::Step => ("[", "]"),
                Shape::Gate => ("{{", "}}"),
            };
            let text: String = figure.text.chars().map(escaped).collect();
            format!("  n{id}{open}\"{text}\"{close}{}\n", if figure.is_open { ":::open" } else { "" })
        });
        let edges = self.0.edge_references().map(|edge| {
            let arrow = edge.weight().map_or("-->".into(), |name| format!("-. {name} .->"));
            format!("  n{} {arrow} n{}\n", edge.source().index(), edge.target().index())
        });
        format!("flowchart TD\n  classDef open stroke-dasharray: 4 4\n{}", nodes.chain(edges).collect::<String>())
    }
}
