//! The rules of an argument specification that tie the options inside one mapping together.

use crate::value::{Map, Value};

/// Those options, under their own names and not their aliases.
#[derive(Default)]
pub struct Values {
    /// The ones that the user wrote.
    pub named: Vec<Value>,
    /// Converted, and with defaults. A null counts as given, except for `required_by`.
    pub all: Map,
}

impl Values {
    pub fn broken_rules(&self, spec: &Value) -> Vec<String> {
        let rules =
            |kind| spec.get(kind).and_then(Value::as_list).unwrap_or_default().iter().filter_map(Value::as_list);
        let mut broken = Vec::new();
        for names in rules("mutually_exclusive") {
            let clash = names.iter().filter(|name| self.named.contains(name)).count() > 1;
            broken.extend(clash.then(|| format!("only one of these may be given: {}", listed(names))));
        }
        for names in rules("required_together").filter(|names| (1..names.len()).contains(&self.count(names))) {
            broken.push(format!("these are needed together: {}", listed(names)));
        }
        for names in rules("required_one_of").filter(|names| self.count(names) == 0) {
            broken.push(format!("one of these is needed: {}", listed(names)));
        }
        broken.extend(rules("required_if").filter_map(|rule| self.breach_of_condition(rule)));
        let is_set = |name| self.get(name).is_some_and(|value| !value.is_null());
        for (name, needed) in spec.get("required_by").and_then(Value::as_map).into_iter().flat_map(|by| by.iter()) {
            let needed = needed.one_or_many();
            let lacks_one = is_set(name) && !needed.iter().all(is_set);
            broken.extend(lacks_one.then(|| format!("{name} needs {}", listed(needed))));
        }
        broken
    }

    /// A rule of `required_if`: an option, its value, what is then needed, and whether one of those is enough.
    fn breach_of_condition(&self, rule: &[Value]) -> Option<String> {
        let [name, value, needed, one_is_enough @ ..] = rule else { return None };
        let needed = needed.one_or_many();
        let (least, amount) =
            if one_is_enough.iter().any(Value::is_truthy) { (1, "one") } else { (needed.len(), "all") };
        (self.get(name) == Some(value) && self.count(needed) < least)
            .then(|| format!("{name} is {value}, which needs {amount} of these: {}", listed(needed)))
    }

    fn get(&self, name: &Value) -> Option<&Value> {
        self.all.get(name.as_str()?)
    }

    fn count(&self, names: &[Value]) -> usize {
        names.iter().filter_map(|name| self.get(name)).count()
    }
}

fn listed(names: &[Value]) -> String {
    names.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}
