"""Runs Ansible's Python modules on a host. It needs Python 3.8 and nothing beyond the standard library.

Started by `runner.rs` it serves: each line of input is a job, which runs in a fork of this warm process, and each line
of output is an answer. With a file's name it runs the one job in that file.

Only code is kept warm, and only that of the standard library and of `ansible.module_utils.basic`. What a module's
other imports do, they do anew for each task.
"""

from __future__ import annotations

import atexit
import binascii
import contextlib
import gc
import importlib
import io
import json
import os
import runpy
import select
import signal
import site
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    Stamps = dict[str, tuple[int, int]]

CACHE = "modules-1"
LISTING = "listing.json"
UNUSED_SECONDS = 7 * 24 * 3600
MAX_OUTPUT = 64 << 20
SHORTEST_SECRET = 4
STANDARD_LIBRARY = os.path.dirname(os.__file__)
STREAMS = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


class Job(TypedDict, total=False):
    id: int
    cancel: bool
    checksum: str
    archive: str
    module: str
    profile: str
    arguments: str


def cache_folder() -> str:
    """The first of the agent's places that only this account can write."""
    uid, home = os.geteuid(), os.path.expanduser("~")
    places = [f"/var/tmp/quorate-{uid}", f"/tmp/quorate-{uid}"]
    if os.path.isdir(home) and os.stat(home).st_uid == uid:
        places.insert(0, os.path.join(home, ".cache/quorate"))
    for place in places:
        with contextlib.suppress(OSError):
            os.makedirs(place, 0o700, exist_ok=True)
            found = os.lstat(place)
            if found.st_uid == uid and found.st_mode & 0o077 == 0 and os.access(place, os.W_OK):
                os.makedirs(os.path.join(place, CACHE), 0o700, exist_ok=True)
                return os.path.realpath(os.path.join(place, CACHE))
    raise OSError(f"none of these is a private folder that can be written: {', '.join(places)}")


def is_whole(bundle: str) -> bool:
    """A task may empty the cache, and cleaners of /tmp take single files."""
    try:
        with open(os.path.join(bundle, LISTING), "rb") as listing:
            return all(os.path.getsize(os.path.join(bundle, name)) == size for name, size in json.load(listing))
    except (OSError, ValueError):
        return False


def unpack(archive: str, bundle: str) -> None:
    import shutil
    import tempfile
    import zipfile

    cache = os.path.dirname(bundle)
    for entry in os.scandir(cache):
        with contextlib.suppress(OSError):
            if entry.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(entry.path)
    staged = tempfile.mkdtemp(dir=cache)
    try:
        with zipfile.ZipFile(io.BytesIO(binascii.a2b_base64(archive))) as files:
            files.extractall(staged)
            sizes = {file.filename: file.file_size for file in files.infolist() if not file.is_dir()}
        with open(os.path.join(staged, LISTING), "w") as listing:
            json.dump(list(sizes.items()), listing)
        if os.path.exists(bundle) and not is_whole(bundle):
            shutil.rmtree(bundle, ignore_errors=True)
        os.rename(staged, bundle)
    except OSError:
        # Another run may have been quicker.
        if not is_whole(bundle):
            raise
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def find_bundle(job: Job) -> str | None:
    bundle = os.path.join(cache_folder(), job["checksum"])
    if not is_whole(bundle):
        if "archive" not in job:
            return None
        unpack(job["archive"], bundle)
    os.utime(bundle)
    return bundle


class Secrets:
    """Ansible masks `no_log` arguments in a module's values, but not in its warnings, a crash or its stray output."""

    def __init__(self, basic: Any) -> None:
        self.basic = basic
        self.modules: list[object] = []
        basic.AnsibleModule.__new__ = staticmethod(self.new_module)
        for stream in (sys.stdout, sys.stderr):
            vars(stream)["write"] = lambda text, write=stream.write: write(self.mask_output(text))

    def new_module(self, kind: type, *_: object, **__: object) -> object:
        self.modules.append(object.__new__(kind))
        return self.modules[-1]

    def known(self) -> set[str]:
        values = (value for module in self.modules for value in getattr(module, "no_log_values", ()))
        return {value for value in values if isinstance(value, str) and len(value) >= SHORTEST_SECRET}

    def mask(self, value: Any) -> Any:
        return self.basic.remove_values(value, self.known())

    def mask_output(self, text: str) -> Any:
        if not any(secret in text or json.dumps(secret)[1:-1] in text for secret in self.known()):
            return text
        with contextlib.suppress(ValueError):
            return "\n" + json.dumps(self.mask(json.loads(text)))
        return self.mask(text)


def run_module(job: Job, bundle: str) -> None:
    sys.path.insert(0, bundle)
    basic = importlib.import_module("ansible.module_utils.basic")
    vars(basic).update(_ANSIBLE_ARGS=job["arguments"].encode(), _ANSIBLE_PROFILE=job["profile"])
    secrets = Secrets(basic)
    # A module that moves to another interpreter reads these two.
    known = {"_module_fqn": job["module"], "_modlib_path": bundle}
    try:
        runpy.run_module(job["module"], known, "__main__", alter_sys=True)
        raise RuntimeError("New-style module did not handle its own exit.")
    except Exception as error:
        import traceback

        crash = {"msg": str(error) or type(error).__name__, "module_stderr": traceback.format_exc()}
        print("\n" + json.dumps({"failed": True, **secrets.mask(crash)}))
        sys.exit(1)


def stamps(paths: list[str]) -> Stamps:
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            found[path] = status.st_ino, status.st_ctime_ns
    return found


def installation() -> Stamps:
    """Changes when Python, a package of it or a shared library is installed or removed."""
    return stamps([sys.executable, "/etc/ld.so.cache", *sys.path, *site.getsitepackages(), site.getusersitepackages()])


def logins(paths: list[str]) -> Stamps:
    """Changes when a new login might get other groups, limits or variables."""
    inner: list[str] = []
    for path in paths:
        with contextlib.suppress(OSError):
            inner += (os.path.join(path, name) for name in os.listdir(path))
    return stamps(paths + inner)


def origin(name: str) -> str:
    """Empty for a module that has no file of its own."""
    spec = getattr(sys.modules[name], "__spec__", None)
    return str(spec.origin) if spec and spec.name == name and spec.has_location else ""


def is_standard(name: str) -> bool:
    return origin(name).startswith(STANDARD_LIBRARY + "/") and "-packages/" not in origin(name)


def report_imports(pipe: int, before: set[str], process: int) -> None:
    with contextlib.suppress(Exception):
        if os.getpid() == process:
            os.write(pipe, " ".join(filter(is_standard, set(sys.modules) - before)).encode())


def run_and_exit(job: Job, bundle: str) -> None:
    """Python's own ending takes every warm module apart, which costs as much as a small task does. So only what the
    task made is ended, unless it has threads or other libraries, which may count on more."""
    before, status = set(sys.modules), 0
    try:
        run_module(job, bundle)
    except SystemExit as ending:
        added = set(sys.modules) - before
        is_plain = all(not origin(name) or is_standard(name) or origin(name).startswith(bundle) for name in added)
        if not (is_plain and isinstance(ending.code, int) and threading.active_count() == 1):
            raise
        status = ending.code
    atexit._run_exitfuncs()
    for name in added:
        sys.modules.pop(name, None)
    # A collection may close a file before the buffer on top of it.
    for stream in [*(made for made in gc.get_objects() if type(made) in STREAMS), sys.stdout, sys.stderr]:
        with contextlib.suppress(Exception):
            stream.flush()
    gc.collect()
    os._exit(status)


class Child:
    def __init__(self, number: int, pipes: list[int], logins: Stamps) -> None:
        self.number, self.logins = number, logins
        self.stdout, self.stderr, self.imports = bytearray(), bytearray(), bytearray()
        self.pipes = dict(zip(pipes, (self.stdout, self.stderr, self.imports)))
        self.said_too_much = False

    def listen(self) -> None:
        for pipe, heard in list(self.pipes.items()):
            with contextlib.suppress(BlockingIOError):
                while len(heard) <= MAX_OUTPUT and (piece := os.read(pipe, 1 << 16)):
                    heard += piece
                self.said_too_much |= len(heard) > MAX_OUTPUT
                del self.pipes[pipe]
                os.close(pipe)


class Server:
    def __init__(self, login_files: list[str]) -> None:
        self.input, self.output = os.dup(0), os.fdopen(os.dup(1), "w")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self.children: dict[int, Child] = {}
        self.unread = bytearray()
        self.installation = installation()
        self.login_files = [os.path.expanduser(path) for path in login_files]
        self.warm_bundle = ""
        self.alarm = os.pipe()
        for end in self.alarm:
            os.set_blocking(end, False)
        signal.set_wakeup_fd(self.alarm[1], warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> tuple[Job, str] | None:
        """Returns in each fork with its job, so that the module can end as any Python program does."""
        self.answer(id=0, answer="ready")
        for job in self.jobs():
            if job.get("cancel"):
                self.kill(job["id"])
            elif self.warm_bundle and installation() != self.installation:
                self.answer(id=job["id"], answer="stale")
            else:
                try:
                    bundle = find_bundle(job)
                    if bundle is None:
                        self.answer(id=job["id"], answer="lacking")
                    elif self.fork(job, bundle):
                        return job, bundle
                except OSError as error:
                    self.answer(id=job["id"], answer="refused", reason=str(error))
        for child in list(self.children.values()):
            self.kill(child.number)
        return None

    def jobs(self) -> Iterator[Job]:
        while True:
            watch = select.poll()
            for pipe in [self.input, self.alarm[0], *(p for child in self.children.values() for p in child.pipes)]:
                watch.register(pipe, select.POLLIN)
            ready = dict(watch.poll())
            if self.alarm[0] in ready:
                os.read(self.alarm[0], 4096)
            self.tend_children()
            if self.input in ready:
                piece = os.read(self.input, 1 << 20)
                if not piece:
                    return
                self.unread += piece
                if b"\n" in piece:
                    *lines, self.unread = self.unread.split(b"\n")
                    yield from map(json.loads, lines)

    def answer(self, **fields: Any) -> None:
        print("\n" + json.dumps(fields), file=self.output, flush=True)

    def kill(self, number: int) -> None:
        for process in (process for process, child in self.children.items() if child.number == number):
            # The fork may not have made its group yet.
            for kill in (os.kill, os.killpg):
                with contextlib.suppress(OSError):
                    kill(process, signal.SIGKILL)

    def tend_children(self) -> None:
        for process, child in list(self.children.items()):
            ended, status = os.waitpid(process, os.WNOHANG)
            child.listen()
            if ended:
                self.finish(self.children.pop(process), status)
            elif child.said_too_much:
                self.kill(child.number)

    def finish(self, child: Child, status: int) -> None:
        """A daemon that the module started may hold the pipes open, so their end is not waited for."""
        for pipe in child.pipes:
            os.close(pipe)
        if child.said_too_much:
            self.answer(id=child.number, answer="refused", reason=f"it printed over {MAX_OUTPUT >> 20} MiB")
            return
        stdout, stderr = (binascii.b2a_base64(said, newline=False).decode() for said in (child.stdout, child.stderr))
        code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)
        changed = logins(self.login_files) != child.logins
        self.answer(id=child.number, answer="ran", status=code, stdout=stdout, stderr=stderr, changed_logins=changed)
        for name in sorted(child.imports.decode(errors="replace").split()):
            with contextlib.suppress(Exception):
                importlib.import_module(name)

    def warm_up(self, bundle: str) -> None:
        sys.path.insert(0, bundle)
        importlib.import_module("ansible.module_utils.basic")
        sys.path.remove(bundle)
        self.warm_bundle = bundle

    def fork(self, job: Job, bundle: str) -> bool:
        """Whether this is the fork."""
        if not self.warm_bundle:
            self.warm_up(bundle)
        ours, theirs = zip(*(os.pipe() for _ in range(3)))
        child = Child(job["id"], list(ours), logins(self.login_files))
        self.answer(id=job["id"], answer="begun")
        sys.stdout.flush()
        # Or a collection in the fork would touch, and so copy, every page.
        gc.freeze()
        try:
            process = os.fork()
        except OSError:
            for pipe in (*ours, *theirs):
                os.close(pipe)
            raise
        self.children[process] = child
        if process == 0:
            self.become_module(theirs, bundle)
            return True
        for our_end, their_end in zip(ours, theirs):
            os.set_blocking(our_end, False)
            os.close(their_end)
        return False

    def become_module(self, pipes: tuple[int, ...], bundle: str) -> None:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        stdout, stderr, imports = pipes
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        self.output.close()
        others = (pipe for child in self.children.values() for pipe in child.pipes)
        for pipe in (stdout, stderr, self.input, *self.alarm, *others):
            os.close(pipe)
        atexit.register(report_imports, imports, set(sys.modules), os.getpid())
        time.tzset()
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == "ansible" and "__path__" in vars(module):
                module.__path__ = [folder.replace(self.warm_bundle, bundle) for folder in module.__path__]


def job_in(path: str) -> tuple[Job, str]:
    with open(path, "rb") as file:
        job: Job = json.load(file)
    os.unlink(path)
    return job, find_bundle(job) or sys.exit("the job came without its module")


if __name__ == "__main__":
    work = job_in(sys.argv.pop()) if sys.argv[1:] else Server(globals()["quorate"]["login_files"]).serve()
    if work:
        run_and_exit(*work)
