"""Running a case on a container of the lab."""

import itertools
import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from casefile import ROOT_PLACEHOLDER, CaseError, invoke, isolated_environment, unpack
from labctl import access, machines
from labctl.model import Host, Lab
from labctl.shell import docker

from . import hidden, images, recording
from .case import Case, playbook

GUEST = Path(__file__).resolve().parent.parent / "guest"
HOST = "host"
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PREPARE = """
chattr -fR -ia /srv || :; rm -rf /srv; mkdir /srv; cd /srv
if [ -e "$0/setup.sh" ]; then sh -e "$0/setup.sh" >&2; fi
"""


@dataclass(frozen=True)
class Outcome:
    recording: str
    transcript: str


class Hosts:
    """Starts the containers of one lab, and runs one engine against them."""

    def __init__(self, lab: Lab, engine: Path, timeout: float) -> None:
        self.lab, self.engine, self.timeout = lab, engine, timeout
        self.numbers = itertools.count(1)
        self.lock = threading.Lock()

    @contextmanager
    def fresh(self, image: str) -> Iterator[Host]:
        tag = images.ensure(image)
        with self.lock:
            taken = {host.address for host in self.lab.hosts}
            address = next(free for last in range(100, 250) if (free := f"{self.lab.prefix}.{last}") not in taken)
            host = Host(f"host{next(self.numbers)}", "server", HOST, address)
            self.lab.hosts.append(host)
        try:
            access.create_seed(self.lab, host)
            machines.start_host(self.lab, host, tag, {"differential": GUEST, "quorate": self.engine})
            # OpenRC goes on booting after sshd is up.
            docker("exec", self.lab.container(host), "sh", "-c", "while pgrep -x openrc; do sleep 0.1; done")
            yield host
        finally:
            machines.remove_host(self.lab, host)
            self.lab.hosts.remove(host)

    def run(self, case: Case, host: Host, carrier: str) -> Outcome:
        container = self.lab.container(host)
        with tempfile.TemporaryDirectory(prefix="case") as name:
            scratch = Path(name).resolve()
            root = scratch / "work"
            unpack(case.sections.files, root)
            (root / "play.yml").write_text(playbook(case, HOST).replace(ROOT_PLACEHOLDER, str(root)), "utf-8")
            (root / "hosts.json").write_text(json.dumps({"all": {"hosts": {HOST: self._variables(host, carrier)}}}))
            command, environment = self._command(host, carrier, root), _environment(scratch, carrier)
            docker("exec", container, "mkdir", "-p", scratch)
            docker("cp", root, f"{container}:{scratch}")
            docker("exec", f"--env={PATH}", container, "sh", "-ec", PREPARE, root)
            with _watching(container, root, case.watched) as notes:
                status, transcript = invoke(command, root, environment, self.timeout)
        if status != 0:
            raise CaseError(f"the run {'timed out' if status is None else f'exited {status}'}:\n{transcript[-2000:]}")
        text = "".join(f"{line}\n" for line in recording.describe(case, notes))
        text = text.replace(str(root), ROOT_PLACEHOLDER).replace(host.address, "@ADDRESS@")
        return Outcome(hidden.without_temporary_names(text), transcript)

    def _variables(self, host: Host, carrier: str) -> dict[str, str]:
        common = {"ansible_host": host.address, "ansible_python_interpreter": "/usr/bin/python3"}
        if carrier == "local":
            return common | {"ansible_connection": "local"}
        seed = access.seed_folder(self.lab, host)
        (seed / "known_hosts").write_text(f"{host.address} {(seed / 'ssh_host_ed25519_key.pub').read_text()}")
        return common | {
            "ansible_user": "debian",
            "ansible_ssh_private_key_file": str(self.lab.folder / access.KEY),
            "ansible_ssh_common_args": f"-o UserKnownHostsFile={seed / 'known_hosts'} -o IdentitiesOnly=yes",
        }

    def _command(self, host: Host, carrier: str, root: Path) -> list[str]:
        arguments = ["-i", "hosts.json", "play.yml"]
        if carrier == "ansible":
            return [str(self.engine), *arguments]
        if carrier == "local":
            inside = ["docker", "exec", f"--workdir={root}", f"--env={PATH}", "--env=LANG=C.UTF-8"]
            return [*inside, self.lab.container(host), "/opt/lab/quorate", "run", *arguments]
        return [str(self.engine), "run", *arguments]


def _environment(scratch: Path, carrier: str) -> dict[str, str]:
    # Its ANSIBLE_* settings are for runs on the controller itself.
    environment = {name: value for name, value in isolated_environment(scratch).items() if "ANSIBLE" not in name}
    extra = {"shell": {"QUORATE_NO_AGENT": "1"}, "ansible": {"ANSIBLE_PIPELINING": "1"}}
    return environment | extra.get(carrier, {})


@contextmanager
def _watching(container: str, root: Path, paths: list[str]) -> Iterator[list[dict[str, Any]]]:
    """The list is filled when the block ends."""
    watcher = ["python3", "/opt/lab/differential/watcher.py", str(root / "probe.sh"), *paths]
    notes: list[dict[str, Any]] = []
    command = ["docker", "exec", f"--env={PATH}", container, *watcher]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process, ThreadPoolExecutor(1) as reader:
        if process.stdout is None or process.stdout.readline() != "ready\n":
            raise CaseError("the watcher did not start")
        lines = reader.submit(process.stdout.readlines)
        try:
            yield notes
        finally:
            try:
                docker("exec", container, "timeout", "20", "sh", "-c", "echo end > /run/watcher/ask")
                process.wait(20)
            finally:
                process.kill()
        notes += map(json.loads, lines.result())
