//! The files on a host that stand for a task with `async`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::host::{Attributes, Content, Observer, Output, Process, Stat, Write};
use crate::map;
use crate::modules::Failure;
use crate::modules::process::command::times;
use crate::modules::process::streams;
use crate::python::modules::result;
use crate::template::Templar;
use crate::value::{Map, Value};

const VERSION: u32 = 1;
pub const TOO_LATE: &str = "async task did not complete within the requested time";
const ENDINGS: [&str; 4] = ["", ".stdout", ".stderr", ".status"];

/// Runs `$4...` for at most `$2` seconds, and leaves its output and status beside `$1`. The status
/// file appears last and whole. On a timeout the whole process group goes, this shell included,
/// and so the folder `$3`, which the program would have removed, goes first. Only the shell's
/// remark tells death by a signal, whose status is negative, from an exit code above 128. A pipeline
/// runs the program beside its timer, since after `&` it would ignore SIGINT and SIGQUIT.
const SUPERVISOR: &str = r#"job=$1 lifetime=$2 staged=$3; shift 3
end() { (umask 077; echo "$1" >"$job.next") && mv "$job.next" "$job.status"; }
(umask 077; : >"$job.stdout"; : >"$job.stderr")
exec 3<&0
{ sleep "$lifetime" >/dev/null & echo $!
if wait $! && [ ! -e "$job.status" ]; then
[ -z "$staged" ] || rm -rf -- "$staged"; end timeout; kill -9 -$$; fi; } | { read -r timer
said=$({ (exec "$@" <&3 3<&- >"$job.stdout" 2>"$job.stderr"); echo ":$?"; } 2>&1); code=${said##*:}
case $said in :*) ;; *) [ "$code" -le 128 ] || code=$((128 - code)) ;; esac
end "$code"; kill "$timer"; }"#;

/// How long after its lifetime the controller may take to store a job's result.
const LEEWAY: Duration = Duration::from_secs(300);

/// The results of check mode, which writes no file, by the job's id.
static IN_MEMORY: Mutex<BTreeMap<String, Map>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    id: String,
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// In the controller.
    Running,
    /// In the controller, and lost if it has no result by then.
    RunningUntil(Timestamp),
    /// On the host. `values` is the module's result, but for what the process has yet to say.
    Process {
        values: Value,
        strip: bool,
    },
    /// On the host: a module that prints its own result.
    Module,
    Finished(Value),
}

impl Record {
    pub fn running_for(lifetime: Duration) -> Self {
        Timestamp::now().checked_add(lifetime + LEEWAY).map_or(Self::Running, Self::RunningUntil)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    record: Record,
}

impl Job {
    pub async fn new(host: &Observer, templar: &Templar) -> Result<Self, Failure> {
        Self::named(&format!("j{}.{}", rand::random_range(0..1_000_000_000_000u64), std::process::id()), host, templar)
            .await
    }

    pub async fn named(id: &str, host: &Observer, templar: &Templar) -> Result<Self, Failure> {
        if id.is_empty() || id.contains('/') || id.starts_with('.') {
            return Err(Failure::invalid(format!("'{id}' is not the id of a job")));
        }
        let folder =
            templar.variable("ansible_async_dir")?.map_or("~/.ansible_async".into(), |folder| folder.to_string());
        Ok(Self { id: id.to_owned(), folder: host.resolve(host.expand(&folder).await?).await? })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn keep_in_memory(&self, mut result: Map) {
        result.update(&self.marks(true));
        IN_MEMORY.lock().insert(self.id.clone(), result);
    }

    fn file(&self, ending: &str) -> PathBuf {
        self.folder.join(format!("{}{ending}", self.id))
    }

    pub fn marks(&self, finished: bool) -> Map {
        map! { "ansible_job_id" => &self.id, "started" => true, "finished" => finished, "results_file" => self.file("") }
    }

    pub fn make_folder(&self) -> Write {
        Write::Directory { path: self.folder.clone(), attributes: Attributes::mode(0o700) }
    }

    pub fn save(&self, record: Record) -> Result<Write, Failure> {
        let content = Content::Bytes(serde_json::to_vec(&Stored { version: VERSION, record })?);
        Ok(Write::File { path: self.file(""), content, attributes: Attributes::mode(0o600) })
    }

    /// `staged` is a folder that must not outlast a timeout.
    pub fn detach(&self, mut process: Process, lifetime: Duration, staged: Option<&Path>) -> Write {
        let staged = staged.map(|folder| folder.display().to_string()).unwrap_or_default();
        let (job, seconds) = (self.file("").display().to_string(), lifetime.as_secs().max(1).to_string());
        process.argv.splice(0..0, ["/bin/sh", "-c", SUPERVISOR, "sh", &job, &seconds, &staged].map(String::from));
        Write::Detach(process)
    }

    pub fn removals(&self) -> impl Iterator<Item = Write> {
        ENDINGS.iter().map(|ending| Write::Remove { path: self.file(ending) })
    }

    /// With `changed` and `failed` among its values. `None` while the job runs.
    pub async fn result(&self, host: &Observer) -> Result<Option<Map>, Failure> {
        if let Some(result) = IN_MEMORY.lock().get(&self.id) {
            return Ok(Some(result.clone()));
        }
        let values = match self.record(host).await? {
            Record::RunningUntil(end) if Timestamp::now() > end => Some(
                map! { "failed" => true, "msg" => "the job was lost: the machine that started it went down or away" },
            ),
            Record::Running | Record::RunningUntil(_) => None,
            Record::Finished(values) => values.as_map().cloned(),
            Record::Module => self.module_result(host).await?,
            Record::Process { values, strip } => {
                self.process_result(host, values.as_map().cloned().unwrap_or_default(), strip).await?
            }
        };
        Ok(values.map(|mut values| {
            result::disarm(&mut values);
            self.mark_finished(&mut values);
            values
        }))
    }

    /// Without reading its output.
    pub async fn has_ended(&self, host: &Observer) -> Result<bool, Failure> {
        Ok(match self.record(host).await? {
            Record::Running | Record::RunningUntil(_) => false,
            Record::Finished(_) => true,
            Record::Module | Record::Process { .. } => host.stat(self.file(".status")).await?.is_some(),
        })
    }

    async fn record(&self, host: &Observer) -> Result<Record, Failure> {
        let Some(bytes) = host.read(self.file("")).await? else {
            let mut values = Map::new();
            self.mark_finished(&mut values);
            return Err(Failure { values, ..Failure::new("could not find job") });
        };
        let stored = serde_json::from_slice::<Stored>(&bytes).ok().filter(|stored| stored.version == VERSION);
        let stored = stored
            .ok_or_else(|| Failure::new(format!("the job {} was not started by this version of Quorate", self.id)))?;
        Ok(stored.record)
    }

    /// Adds what every finished job returns, whatever its module.
    pub fn mark_finished(&self, values: &mut Map) {
        values.update(&self.marks(true));
        for (name, empty) in streams("", "").iter() {
            values.entries_mut().entry(name.clone()).or_insert_with(|| empty.clone());
        }
    }

    async fn module_result(&self, host: &Observer) -> Result<Option<Map>, Failure> {
        let Some(status) = host.read_text(self.file(".status")).await? else { return Ok(None) };
        let Ok(status) = status.trim().parse() else { return Ok(Some(map! { "failed" => true, "msg" => TOO_LATE })) };
        let (stdout, stderr) = tokio::try_join!(host.read(self.file(".stdout")), host.read(self.file(".stderr")))?;
        let (stdout, stderr) = (stdout.unwrap_or_default(), stderr.unwrap_or_default());
        let output = Output { status, stdout, stderr, timed_out: false };
        let mut values = result::parse(&output);
        if !output.stderr.is_empty() {
            values.insert("stderr", output.stderr_text());
        }
        Ok(Some(values))
    }

    async fn process_result(&self, host: &Observer, mut values: Map, strip: bool) -> Result<Option<Map>, Failure> {
        let Some(status) = host.read_text(self.file(".status")).await? else { return Ok(None) };
        let (stdout, stderr, start, end) = tokio::try_join!(
            host.read_text(self.file(".stdout")),
            host.read_text(self.file(".stderr")),
            host.stat(self.file("")),
            host.stat(self.file(".status")),
        )?;
        let ends: &[char] = if strip { &['\r', '\n'] } else { &[] };
        values.update(&streams(
            stdout.unwrap_or_default().trim_end_matches(ends),
            stderr.unwrap_or_default().trim_end_matches(ends),
        ));
        let moment = |stat: Option<Stat>| {
            let time = stat?.modified;
            Some(Timestamp::new(time.seconds, time.nanoseconds.try_into().ok()?).ok()?.to_zoned(TimeZone::system()))
        };
        if let Some((start, end)) = moment(start).zip(moment(end)) {
            values.update(&times(&start.min(end.clone()), &end));
        }
        values.update(&match status.trim().parse::<i64>() {
            Ok(0) => map! { "rc" => 0, "changed" => true, "failed" => false },
            Ok(rc) => map! { "rc" => rc, "changed" => true, "failed" => true, "msg" => "The command exited with a non-zero return code." },
            Err(_) => map! { "rc" => -9, "changed" => false, "failed" => true, "msg" => TOO_LATE },
        });
        Ok(Some(values))
    }
}
