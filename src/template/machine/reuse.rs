//! A template that walks `hostvars` mostly gives every host the same result, at a cost that grows with the square
//! of the hosts. So a result is kept with the variables that it read, and serves each host that has the same ones.

use std::cell::Cell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::source::Diagnostic;
use crate::template::Variables;
use crate::template::fault::Result;
use crate::template::object::{Data, Python, Value, View, list};
use crate::template::scope::Scope;
use crate::template::table::short_name;

/// For groups of hosts whose results differ.
const KEPT_RESULTS: usize = 8;

/// The filters, tests and functions whose results depend on their arguments alone. Any other prevents reuse.
const STEADY: &str = "== != < <= > >= abs attr b64decode b64encode basename batch bool boolean capitalize changed \
    combine comment contains count cycler d default defined dict dict2items dictsort difference dirname eq equalto \
    even extract failed false falsy first flatten float format from_json ge groupby gt hash in indent int integer \
    intersect ipaddr ipv4 ipv6 ipwrap items items2dict iterable join joiner json_query last le length list lower lt \
    mandatory map mapping match max min namespace ne none number odd omit product quote range regex regex_findall \
    regex_replace regex_search reject rejectattr replace reverse round search select selectattr sequence skipped \
    slice sort split string subelements succeeded success sum ternary title to_json to_nice_json to_nice_yaml \
    to_yaml tojson trim true truthy undefined union unique upper version zip";

thread_local! {
    /// Whether a rendering is being watched, and could so far be reused.
    static IS_STEADY: Cell<bool> = const { Cell::new(false) };
}

/// For each native filter, test or function that a template calls.
pub fn note_call(name: &str) {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| STEADY.split(' ').collect());
    IS_STEADY.set(IS_STEADY.get() && NAMES.contains(short_name(name)));
}

/// The running template depends on more than its variables.
pub fn note_unsteady() {
    IS_STEADY.set(false);
}

/// The latest results of one template.
#[derive(Default)]
pub struct Results(Mutex<VecDeque<Arc<Kept>>>);

struct Kept {
    edition: u64,
    /// A rehearsal does not see all that a task does in its turn.
    is_rehearsed: bool,
    read: Reads,
    outcome: Outcome,
}

type Reads = HashMap<String, Option<Data>>;

/// Only what no template can change, or be rendering lazily.
enum Outcome {
    Scalar(Value),
    Scalars(Vec<Value>),
}

impl Results {
    pub fn reuse_or(&self, scope: &Scope, render: impl FnOnce(&Scope) -> Result<Value>) -> Result<Value> {
        let Some(edition) = scope.variables().edition() else { return render(scope) };
        let (candidates, is_rehearsed) = (self.0.lock().clone(), crate::foresight::is_rehearsal());
        let mut current =
            candidates.iter().filter(|kept| kept.edition == edition && (is_rehearsed || !kept.is_rehearsed));
        if let Some(kept) = current.find(|kept| kept.fits(scope.variables())) {
            return Ok(kept.outcome.value());
        }
        let base = scope.templar.variables().clone();
        let watched = Arc::new(Watched { base, read: Mutex::default(), hosts: AtomicUsize::new(0) });
        // Each host's part of `hostvars` shows this one too.
        watched.get("playbook_dir");
        let outer = IS_STEADY.replace(true);
        let rendered = render(&scope.reading(watched.clone()));
        let is_steady = IS_STEADY.replace(outer && IS_STEADY.get());
        let value = rendered?;
        if is_steady
            && watched.hosts.load(Ordering::Relaxed) > 1
            && let Some(outcome) = Outcome::of(&value)
        {
            let mut results = self.0.lock();
            results.retain(|kept| kept.edition == edition);
            results.push_front(Arc::new(Kept { edition, is_rehearsed, read: watched.read.lock().clone(), outcome }));
            results.truncate(KEPT_RESULTS);
        }
        Ok(value)
    }
}

impl Kept {
    fn fits(&self, variables: &dyn Variables) -> bool {
        self.read.iter().all(|(name, then)| match (then, &variables.get(name)) {
            // Equal mappings can differ in their order, and comparing them would cost what reuse is to save.
            (Some(Data::Map(then)), Some(Data::Map(now))) => std::ptr::eq(&**then, &**now),
            (Some(Data::List(then)), Some(Data::List(now))) => Arc::ptr_eq(then, now),
            (then, now) => then == now,
        })
    }
}

impl Outcome {
    fn of(value: &Value) -> Option<Self> {
        let is_scalar = |value: &Value| {
            matches!(value.view(), View::None | View::Bool(_) | View::Int(_) | View::Float(_) | View::Str(_))
        };
        match value.as_list() {
            Some(list) => list.plain_items().filter(|items| items.iter().all(is_scalar)).map(Self::Scalars),
            None => is_scalar(value).then(|| Self::Scalar(value.clone())),
        }
    }

    fn value(&self) -> Value {
        match self {
            Self::Scalar(value) => value.clone(),
            Self::Scalars(items) => list(items.iter().cloned()),
        }
    }
}

struct Watched {
    base: Arc<dyn Variables>,
    read: Mutex<Reads>,
    hosts: AtomicUsize,
}

impl Variables for Watched {
    fn get(&self, name: &str) -> Option<Data> {
        let value = self.base.get(name);
        self.read.lock().insert(name.to_owned(), value.clone());
        value
    }

    fn names(&self) -> Vec<Arc<str>> {
        note_unsteady();
        self.base.names()
    }

    fn at_start(&self) -> Option<Arc<dyn Variables>> {
        note_unsteady();
        self.base.at_start()
    }

    fn host_names(&self) -> Vec<Arc<str>> {
        self.base.host_names()
    }

    fn of_host(&self, host: &str) -> Option<Arc<dyn Variables>> {
        self.hosts.fetch_add(1, Ordering::Relaxed);
        self.base.of_host(host)
    }

    fn edition(&self) -> Option<u64> {
        self.base.edition()
    }

    fn hosts_matching(&self, pattern: &str) -> Result<Vec<Arc<str>>, Diagnostic> {
        self.base.hosts_matching(pattern)
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.base.search_path()
    }
}
