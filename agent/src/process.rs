//! Runs programs, each in a process group of its own.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::Access;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, setsid, waitid};

use crate::machine::variable;
use crate::protocol::{Output, Process, Refusal};
use crate::refusal::Context;
use crate::{Cancel, Machine, cancel, wire, workers};

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// How long output is still collected after the program has ended, if something that it started keeps it open.
const LINGER: Duration = Duration::from_secs(1);

pub fn run(machine: &Machine, process: &Process, cancel: &Cancel) -> Result<Output, Refusal> {
    let (name, mut child) = start(machine, process, Stdio::piped, cancel)?;
    let group = Pid::from_child(&child);
    cancel.watch(Some(group));
    let collected = collect(&mut child, process.timeout);
    if collected.is_err() {
        cancel::kill(group);
    }
    cancel.watch(None);
    let status = child.wait().doing("wait for", name)?;
    let output = collected.doing("take the output of", name)?;
    Ok(Output { status: status.code().or(status.signal().map(|signal| -signal)).unwrap_or(-1), ..output })
}

pub fn detach(machine: &Machine, process: &Process) -> Result<(), Refusal> {
    let (name, mut child) = start(machine, process, Stdio::null, &Cancel::default())?;
    // Until it is reaped, a process that has ended still looks alive to whoever asks after it.
    workers::start(move || drop(child.wait())).doing("wait for", name)
}

fn start<'a>(
    machine: &Machine,
    process: &'a Process,
    output: fn() -> Stdio,
    cancel: &Cancel,
) -> Result<(&'a str, Child), Refusal> {
    let (name, arguments) = process.argv.split_first().ok_or_else(|| Refusal::other("no program was named"))?;
    let directory = machine.locate(process.directory.as_deref().unwrap_or(Path::new(".")));
    // The kind matters: "not found" would be taken to mean that the program is not installed.
    if !directory.is_dir() {
        return Err(Refusal::other(format!("cannot run {name} in {}: there is no such folder", directory.display())));
    }
    let mut command = Command::new(find(name, process, &directory).doing("run", name)?);
    command.arg0(name).args(arguments).envs(process.environment.iter().cloned());
    // With a folder to enter, a static program must fork, which costs several times as much as spawning.
    if std::env::current_dir().ok().as_ref() != Some(&directory) {
        command.current_dir(directory);
    }
    command.stdin(input(&process.stdin).doing("give input to", name)?).stdout(output()).stderr(output());
    set_apart(&mut command);
    cancel.check().and_then(|()| command.spawn()).map(|child| (&**name, child)).doing("run", name)
}

/// A program that asked on our terminal would be stopped for good, so it gets none. That needs a fork.
#[expect(unsafe_code, reason = "`Command::setsid` is not stable")]
fn set_apart(command: &mut Command) {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());
    if *HAS_TERMINAL {
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    } else {
        command.process_group(0);
    }
}

fn find(name: &str, process: &Process, directory: &Path) -> io::Result<PathBuf> {
    if name.contains('/') {
        return Ok(directory.join(name));
    }
    let own = variable(&process.environment, "PATH");
    let system = (!process.path_only || own.is_none()).then_some(SYSTEM_PATH);
    let folders = own.as_deref().into_iter().chain(system).flat_map(|list| list.split(':'));
    let mut candidates = folders.map(|folder| directory.join(folder).join(name));
    let found = candidates.find(|path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok());
    found.ok_or_else(|| rustix::io::Errno::NOENT.into())
}

fn input(bytes: &[u8]) -> io::Result<Stdio> {
    if bytes.is_empty() {
        return Ok(Stdio::null());
    }
    let (reader, mut writer) = io::pipe()?;
    let bytes = bytes.to_vec();
    // A program need not read its input, so a write that fails is no error.
    workers::start(move || drop(writer.write_all(&bytes)))?;
    Ok(reader.into())
}

/// A pipe that closes when the process has ended. The process is not reaped.
fn ending_of(process: Pid) -> io::Result<PipeReader> {
    let (reader, writer) = io::pipe()?;
    workers::start(move || {
        let _ = retry_on_intr(|| waitid(WaitId::Pid(process), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        drop(writer);
    })?;
    Ok(reader)
}

struct Stream {
    pipe: Option<File>,
    bytes: Vec<u8>,
}

impl Stream {
    fn new(pipe: Option<impl Into<OwnedFd>>) -> Self {
        Self { pipe: pipe.map(|pipe| pipe.into().into()), bytes: Vec::new() }
    }

    fn take_in(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        match self.pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(buffer))? {
            0 => self.pipe = None,
            count if self.bytes.len() + count > wire::MAX_PAYLOAD => return Err(wire::too_large()),
            count => self.bytes.extend_from_slice(&buffer[..count]),
        }
        Ok(())
    }
}

fn collect(child: &mut Child, timeout: Option<Duration>) -> io::Result<Output> {
    let group = Pid::from_child(child);
    let mut streams =
        [Stream::new(child.stdout.take()), Stream::new(child.stderr.take()), Stream::new(Some(ending_of(group)?))];
    let mut deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let (mut running, mut timed_out) = (true, false);
    let mut buffer = vec![0; 1 << 16];
    while streams.iter().any(|stream| stream.pipe.is_some()) {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_some_and(|left| left.is_zero()) {
            timed_out = running;
            break;
        }
        for index in readable(&streams, left)? {
            streams[index].take_in(&mut buffer)?;
        }
        if running && streams[2].pipe.is_none() {
            (running, deadline) = (false, Some(Instant::now() + LINGER));
        }
    }
    if timed_out {
        cancel::kill(group);
    }
    let [stdout, stderr, _] = streams.map(|stream| stream.bytes);
    Ok(Output { status: 0, stdout, stderr, timed_out })
}

fn readable(streams: &[Stream], wait: Option<Duration>) -> io::Result<Vec<usize>> {
    let open = streams.iter().enumerate().filter_map(|(index, stream)| Some((index, stream.pipe.as_ref()?)));
    let (indices, mut watched): (Vec<_>, Vec<_>) =
        open.map(|(index, pipe)| (index, PollFd::new(pipe, PollFlags::IN))).unzip();
    let wait = wait.and_then(|wait| Timespec::try_from(wait).ok());
    retry_on_intr(|| poll(&mut watched, wait.as_ref()))?;
    Ok(indices
        .into_iter()
        .zip(watched)
        .filter(|(_, pipe)| !pipe.revents().is_empty())
        .map(|(index, _)| index)
        .collect())
}
