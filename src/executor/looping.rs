//! `loop` and `with_*`.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::errand::{Errand, Turn};
use super::result::TaskResult;
use crate::foresight::Disturbance;
use crate::map;
use crate::playbook::{Loop, Section, first_false};
use crate::report::{Part, Verdict};
use crate::source::Diagnostic;
use crate::template::{Templar, TemplateError};
use crate::value::{Map, Value};
use crate::vars::{Lesson, View};

pub(super) const HIDDEN_LABEL: &str = "(censored due to no_log)";

/// `loop_control`, rendered.
struct Control {
    variable: String,
    index_variable: Option<String>,
    extended: bool,
    all_items: bool,
    pause: Option<Duration>,
}

/// A loop's list, and how it is walked.
pub struct Items {
    all: Value,
    control: Control,
}

impl Errand {
    pub async fn each_item(&self, looping: &Loop, turn: Turn) -> TaskResult {
        let (mut sum, last) = match self.items(looping, &turn.templar) {
            Ok(items) => self.run_items(looping, &items, &turn).await,
            // A condition may guard a loop over something that is not defined.
            Err(error) => match first_false(&self.task().scope.when, &turn.templar) {
                Ok(Some(condition)) if error.undefined => {
                    let skipped = self.delegate(&turn.templar).map(|_| TaskResult::skipped_by(condition));
                    (self.conclude(skipped.unwrap_or_else(TaskResult::from), &turn.templar), None)
                }
                _ => (self.conclude(error.diagnostic.at(&looping.origin).into(), &turn.templar), None),
            },
        };
        let (last, item) = last.unzip();
        self.register(&mut sum, last.as_ref(), &Turn { item: item.unwrap_or_default(), ..turn });
        sum
    }

    pub fn items(&self, looping: &Loop, templar: &Templar) -> Result<Items, TemplateError> {
        let mistake = |diagnostic| TemplateError { diagnostic, undefined: false };
        let items = match &looping.lookup {
            Some(lookup) => templar.query(lookup, &looping.items)?.into(),
            None => templar.render(&looping.items)?,
        };
        if items.as_list().is_none() {
            let error = Diagnostic::new(format!("'loop' must be a list, not a {}", items.type_name()));
            return Err(mistake(error.help("use dict2items for a mapping, and query in place of lookup")));
        }
        Ok(Items { all: items, control: Control::of(looping, templar).map_err(mistake)? })
    }

    fn turn(&self, items: &Items, view: &View, index: usize) -> Turn {
        Turn::new(&self.assignment.heading.action, view.clone(), items.control.variables(&items.all, index))
    }

    pub fn turns(&self, items: &Items, view: &View, first: usize) -> impl Iterator<Item = Turn> {
        (first..items.all.as_list().unwrap_or_default().len()).map(move |index| self.turn(items, view, index))
    }

    /// Returns the sum of the items' results, and the last of them with its loop variables.
    async fn run_items(&self, looping: &Loop, items: &Items, outer: &Turn) -> (TaskResult, Option<(Value, Map)>) {
        let mut sum = TaskResult { part: Part::Summary, verdict: Verdict::Skipped, ..TaskResult::default() };
        let (mut view, results, control) = (outer.view.clone(), Arc::<Mutex<Vec<Value>>>::default(), &items.control);
        view.task.items = Some(results.clone());
        for name in control.index_variable.iter().chain([&control.variable]) {
            if items.all.is_truthy() && view.layers().declared(name).is_some() {
                let clash =
                    looping.origin.error(format!("the loop hides the variable '{name}', which is already in use"));
                crate::warn_user!("{}", clash.help("choose another name under loop_control"));
            }
        }
        for index in 0..items.all.as_list().unwrap_or_default().len() {
            if let Some(pause) = control.pause.filter(|_| index > 0) {
                let _disturbance = Disturbance::begin();
                crate::interrupt::at_once(tokio::time::sleep(pause)).await;
            }
            let turn = self.turn(items, &view, index);
            let look = || self.look_past_item(items, &view, index);
            let mut result = self.assignment.context.meanwhile(self.once(&turn), look).await;
            result.values.update(&turn.item);
            self.register_item(&mut result, &turn);
            self.label(looping, &mut result, &turn, control);
            let stops = result.is_cut_short() || self.breaks(looping, &mut result, &turn);
            let mut result = if stops { self.conclude(result, &turn.templar) } else { result };
            if self.task().scope.section != Section::Gates {
                self.report(&result);
            }
            results.lock().push(Value::from(result.as_map()));
            drop(turn);
            let own = result.lessons.iter().filter(|(owner, _)| owner.is_none() && result.verdict == Verdict::Ok);
            own.for_each(|(_, lesson)| view.learn(lesson));
            view.learn(&Lesson::Set(std::mem::take(&mut result.registered)));

            sum.absorb(result);
            if stops {
                break;
            }
        }

        let results = std::mem::take(&mut *results.lock());
        sum.values = match sum.verdict {
            _ if results.is_empty() => {
                map! { "skip_reason" => "No items in the list", "skipped_reason" => "No items in the list" }
            }
            Verdict::Skipped => map! { "msg" => "All items skipped" },
            Verdict::Failed => map! { "msg" => "One or more items failed" },
            Verdict::Ok | Verdict::Unreachable => map! { "msg" => "All items completed" },
        };
        if sum.verdict == Verdict::Failed {
            sum.delegate = self.written_delegate();
            // Items that check mode skipped can still fail, by `until`.
            if results.iter().all(|result| result.get("skipped").is_some_and(Value::is_truthy)) {
                sum.values.insert("skipped", true);
            }
        }
        let last = results.last().map(|last| (last.clone(), control.variables(&items.all, results.len() - 1)));
        sum.values.insert("results", results);
        (sum, last)
    }

    fn label(&self, looping: &Loop, result: &mut TaskResult, turn: &Turn, control: &Control) {
        let seeing = (!result.registered.is_empty()).then(|| turn.templar.with(result.registered.clone()));
        let label = looping
            .control
            .get("label", seeing.as_ref().unwrap_or(&turn.templar), "a value", |label| Some(label.to_string()))
            .unwrap_or_else(|error| {
                result.warnings.push(error.to_string());
                None
            });
        let label = match result.hidden {
            true => HIDDEN_LABEL.to_owned(),
            false => label.or_else(|| turn.item.get(&control.variable).map(Value::to_string)).unwrap_or_default(),
        };
        result.inclusions.iter_mut().for_each(|(_, own)| *own = Some(label.clone()));
        result.part = Part::Item(label);
    }

    fn breaks(&self, looping: &Loop, result: &mut TaskResult, turn: &Turn) -> bool {
        if looping.break_when.is_empty() {
            return false;
        }
        self.decide("break_when_result", &looping.break_when, result, turn).unwrap_or(true)
    }
}

impl TaskResult {
    fn absorb(&mut self, mut item: Self) {
        // As in Ansible, one ignored item covers the others that failed in the same way.
        self.ignored = self.ignored && self.verdict >= item.verdict || item.ignored && item.verdict >= self.verdict;
        self.verdict = self.verdict.max(item.verdict);
        self.changed |= item.changed;
        self.unjudged |= item.unjudged;
        self.hidden |= item.hidden;
        self.invalid |= item.invalid;
        self.is_include |= item.is_include;
        // An item's lesson replaces the last one's variables, so that a growing list is not kept at each length.
        for (owner, lesson) in item.lessons {
            match (self.lessons.last_mut(), &lesson) {
                (Some((same, Lesson::Set(all))), Lesson::Set(more)) if *same == owner => all.update(more),
                _ => self.lessons.push((owner, lesson)),
            }
        }
        self.effects.append(&mut item.effects);
        self.notify.append(&mut item.notify);
        self.inclusions.append(&mut item.inclusions);
    }
}

impl Control {
    fn of(looping: &Loop, templar: &Templar) -> Result<Self, Diagnostic> {
        let name = |keyword| {
            looping
                .control
                .get(keyword, templar, "a variable's name", |name| crate::vars::check_name(name).ok().map(String::from))
        };
        Ok(Self {
            variable: name("loop_var")?.unwrap_or("item".into()),
            index_variable: name("index_var")?,
            extended: looping.control.flag("extended", templar)?.unwrap_or(false),
            all_items: looping.control.flag("extended_allitems", templar)?.unwrap_or(true),
            pause: looping.control.seconds("pause", templar)?,
        })
    }

    fn variables(&self, all: &Value, index: usize) -> Map {
        let items = all.as_list().unwrap_or_default();
        let mut variables = map! { "ansible_loop_var" => &self.variable, &self.variable => &items[index] };
        if let Some(name) = &self.index_variable {
            variables.update(&map! { "ansible_index_var" => name, name => index });
        }
        if self.extended {
            let left = items.len() - index;
            let mut details = map! {
                "index" => index + 1, "index0" => index, "first" => index == 0, "last" => left == 1,
                "length" => items.len(), "revindex" => left, "revindex0" => left - 1,
            };
            let optional = [
                ("allitems", self.all_items.then_some(all)),
                ("nextitem", items.get(index + 1)),
                ("previtem", items[..index].last()),
            ];
            details.update(&optional.into_iter().filter_map(|(name, value)| Some((name, value?))).collect());
            variables.insert("ansible_loop", details);
        }
        variables
    }
}
