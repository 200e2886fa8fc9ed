use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::sockets;
use crate::host::{HostError, Observer, Process};
use crate::map;
use crate::modules::files::Disk;
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};
use crate::template::{PythonRegex, RegexFlags, python_regex};
use crate::value::{Map, Value};

pub static WAIT_FOR: Module = Module::new(
    "ansible.builtin.wait_for",
    "Waits for a port, a file or some time, on the host.",
    &[PARAMETERS],
    |call| Box::pin(run(call)),
);

const PARAMETERS: &[Parameter] = &[
    Parameter::new("host", Type::Text, "Whose port.").default("127.0.0.1"),
    Parameter::new("port", Type::Int, "A TCP port to wait for."),
    Parameter::new("path", Type::Text, "A file to wait for."),
    Parameter::new("state", Type::Text, "`drained` waits until the port has no connections.")
        .choices(&["started", "present", "stopped", "absent", "drained"])
        .default("started"),
    Parameter::new("search_regex", Type::Text, "What the file must hold, or the port must say."),
    Parameter::new("timeout", Type::Int, "Seconds to wait in all.").default("300"),
    Parameter::new("delay", Type::Int, "Seconds before the first try.").default("0"),
    Parameter::new("sleep", Type::Int, "Seconds between tries.").default("1"),
    Parameter::new("connect_timeout", Type::Int, "Seconds for one connection to open.").default("5"),
    Parameter::new("exclude_hosts", Type::List, "Peers whose connections need not drain."),
    Parameter::new("active_connection_states", Type::List, "The TCP states that are not drained.")
        .default("ESTABLISHED,FIN_WAIT1,FIN_WAIT2,SYN_RECV,SYN_SENT,TIME_WAIT"),
    Parameter::new("msg", Type::Text, "The message if time runs out."),
];

enum Subject<'a> {
    File(PathBuf),
    Port(&'a str, u16),
}

struct Condition<'a> {
    args: &'a Arguments,
    host: &'a Observer,
    subject: Subject<'a>,
    state: &'a str,
    regex: Option<Arc<PythonRegex>>,
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    if call.check_mode() {
        return Ok(Report::skipped("remote module (wait_for) does not support check mode").harmless());
    }
    let disk = Disk::of(call).await?;
    let (state, path) = (args.required_text("state")?, disk.optional_path("path").await?);
    let flags = RegexFlags { multiline: true, ..RegexFlags::default() };
    let regex = args.text("search_regex").map(|pattern| python_regex(pattern, flags)).transpose()?;
    let subject = subject(args, state, path.clone())?;

    let started = Instant::now();
    sleep(args.seconds("delay")).await;
    let mut values = map! { "match_groups" => Vec::<Value>::new(), "match_groupdict" => Map::new() };
    match subject {
        Some(subject) => {
            values.update(&Condition { args, host: &disk.host, subject, state, regex }.wait(started).await?)
        }
        None => sleep(args.seconds("timeout")).await,
    }
    values.update(&map! {
        "state" => state,
        "port" => args.get("port"),
        "path" => path.clone(),
        "search_regex" => args.get("search_regex"),
        "elapsed" => started.elapsed().as_secs(),
    });
    if let Some(path) = path {
        values.update(&disk.report(&path, None).await?.values);
    }
    Ok(values.into())
}

fn subject<'a>(args: &'a Arguments, state: &str, path: Option<PathBuf>) -> Result<Option<Subject<'a>>, Failure> {
    if args.get("exclude_hosts").is_some() && state != "drained" {
        return Err(Failure::invalid("exclude_hosts should only be with state=drained"));
    }
    if let Some(unknown) =
        args.texts("active_connection_states").iter().find(|name| !sockets::STATES.contains(&name.as_str()))
    {
        return Err(Failure::invalid(format!("unknown active_connection_state ({unknown})")));
    }
    match (args.int("port").filter(|port| *port != 0), path, state) {
        (Some(_), Some(_), _) => Err(Failure::invalid("port and path parameter can not both be passed to wait_for")),
        (None, Some(_), "stopped" | "drained") | (None, None, "drained") => {
            Err(Failure::invalid(format!("state={state} should only be used for checking a port")))
        }
        (None, path, _) => Ok(path.map(Subject::File)),
        (Some(port), None, _) => {
            let port = port.try_into().map_err(|_| Failure::invalid(format!("{port} is not a port")))?;
            Ok(Some(Subject::Port(args.required_text("host")?, port)))
        }
    }
}

impl Condition<'_> {
    /// Returns what the regular expression matched.
    async fn wait(&self, started: Instant) -> Result<Map, Failure> {
        let left = || self.args.seconds("timeout").saturating_sub(started.elapsed());
        loop {
            let patience = self.args.seconds("connect_timeout").min(left()).max(Duration::from_secs(1));
            if let Some(matched) = self.check(patience).await? {
                return Ok(matched);
            }
            if left().is_zero() {
                let message = self.args.text("msg").map_or_else(|| self.complaint(), Into::into);
                return Err(Failure::new(message).with("elapsed", started.elapsed().as_secs()));
            }
            sleep(self.args.seconds("sleep").min(left())).await;
        }
    }

    async fn check(&self, patience: Duration) -> Result<Option<Map>, Failure> {
        let wants_absence = matches!(self.state, "stopped" | "absent");
        let regex = self.regex.as_ref().filter(|_| !wants_absence);
        let seen = match (&self.subject, regex) {
            (Subject::Port(name, port), _) if self.state == "drained" => {
                return Ok(self.is_drained(name, *port).await?.then(Map::new));
            }
            (Subject::File(path), None) => self.host.stat(path).await?.map(|_| Vec::new()),
            (Subject::File(path), Some(_)) => self.host.read(path).await?,
            (Subject::Port(name, port), None) => {
                if_open(self.host.connect(name, *port, patience).await.map(|()| Vec::new()))?
            }
            (Subject::Port(name, port), Some(_)) => if_open(self.host.greeting(name, *port, patience).await)?,
        };
        let Some((regex, bytes)) = regex.zip(seen.as_ref()) else {
            return Ok((seen.is_none() == wants_absence).then(Map::new));
        };
        let text = String::from_utf8_lossy(bytes);
        Ok(regex.search(&text)?.map(|found| {
            let group = |index| Value::from(found.get(index).map(|group| group.as_str()));
            let named: Map = regex.named_groups().map(|(name, index)| (name, group(index))).collect();
            map! { "match_groups" => Value::from_iter((1..found.len()).map(group)), "match_groupdict" => named }
        }))
    }

    async fn is_drained(&self, name: &str, port: u16) -> Result<bool, Failure> {
        let own = self.addresses(name).await?;
        let excluded =
            try_join_all(self.args.texts("exclude_hosts").iter().map(|name| self.addresses(name))).await?.concat();
        let tables = try_join_all(["/proc/net/tcp", "/proc/net/tcp6"].map(|path| self.host.read_text(path))).await?;
        let active = self.args.texts("active_connection_states");
        Ok(!tables.iter().flatten().flat_map(|table| sockets::parse(table)).any(|connection| {
            let (address, local_port) = connection.local;
            local_port == port
                && own.iter().any(|own| own.is_unspecified() || *own == address)
                && active.iter().any(|state| state == connection.state)
                && !excluded.contains(&connection.peer)
        }))
    }

    async fn addresses(&self, name: &str) -> Result<Vec<IpAddr>, Failure> {
        if let Ok(address) = name.parse() {
            return Ok(vec![address]);
        }
        let listing = self.host.probe(Process::new(["getent", "ahosts", name])).await?.stdout_text();
        let found: Vec<IpAddr> = listing.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        if found.is_empty() { Err(Failure::new(format!("the name {name} does not resolve"))) } else { Ok(found) }
    }

    fn complaint(&self) -> String {
        let (subject, kind) = match &self.subject {
            Subject::File(path) => (path.display().to_string(), "file "),
            Subject::Port(name, port) => (format!("{name}:{port}"), ""),
        };
        let wanted = match (self.state, &self.subject, self.args.text("search_regex")) {
            ("drained", ..) => format!("{subject} to drain"),
            ("stopped" | "absent", Subject::File(_), _) => format!("{subject} to be absent."),
            ("stopped" | "absent", ..) => format!("{subject} to stop."),
            (_, _, Some(pattern)) => format!("search string {pattern} in {subject}"),
            _ => format!("{kind}{subject}"),
        };
        format!("Timeout when waiting for {wanted}")
    }
}

fn if_open(result: Result<Vec<u8>, HostError>) -> Result<Option<Vec<u8>>, HostError> {
    match result {
        Err(HostError::Refused(_)) => Ok(None),
        other => other.map(Some),
    }
}
