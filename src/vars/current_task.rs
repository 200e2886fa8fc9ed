//! `_task`: what the running task has given so far.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::map;
use crate::value::{Map, Value};

/// It becomes a value only when a template asks, since a long loop's results are costly to copy.
#[derive(Clone, Default)]
pub struct CurrentTask {
    /// The results of a loop's finished items.
    pub items: Option<Arc<Mutex<Vec<Value>>>>,
    /// The result that is being judged or registered.
    pub result: Option<Value>,
}

impl CurrentTask {
    pub(super) fn to_map(&self) -> Map {
        let Some(items) = &self.items else {
            return self
                .result
                .iter()
                .flat_map(|result| [("result", result), ("polymorphic_result", result)])
                .collect();
        };
        let items = Vec::from_iter(items.lock().iter().chain(&self.result).cloned());
        let has = |item: &Value, flag| item.get(flag).is_some_and(Value::is_truthy);
        let any = |flag| items.iter().any(|item| has(item, flag));
        let mut sum = map! { "changed" => any("changed"), "failed" => any("failed"), "msg" => "All items completed" };
        if items.iter().all(|item| has(item, "skipped")) {
            sum.update(&map! { "skipped" => true, "msg" => "All items skipped" });
        } else if any("failed") {
            sum.insert("msg", "One or more items failed");
        }
        let mut task: Map = items.last().map(|last| ("result", last)).into_iter().collect();
        task.update(&self.result.iter().map(|result| ("polymorphic_result", result)).collect());
        sum.insert("results", items);
        task.insert("loop_result", sum);
        task
    }
}
