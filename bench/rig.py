"""A workload on its hosts: the inventory, the floor, and one timed run of an engine."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import hosts
from delay import DelayRelay

SHIPPED = Path(__file__).resolve().parent / "workloads"
CONTAINERS = 10
# The cheapest common key exchange, so that the figures show the engine and not the handshake.
SSH_OPTIONS = "-o StrictHostKeyChecking=accept-new -o KexAlgorithms=curve25519-sha256"
TUNED = {"ANSIBLE_PIPELINING": "true", "ANSIBLE_FORKS": "50", "ANSIBLE_DEPRECATION_WARNINGS": "false"}


@dataclass(frozen=True)
class Workload:
    playbook: str
    hosts: int
    converged: bool = False
    round_trip: float = 0.0
    flags: tuple[str, ...] = ()


HEADLINE = {
    "fresh": Workload("role.yml", 10),
    "rerun": Workload("role.yml", 10, converged=True),
    "wan": Workload("role.yml", 3, converged=True, round_trip=0.08),
    "commands": Workload("commands.yml", 10),
    "tree": Workload("tree.yml", 3),
    "fleet": Workload("fleet.yml", 100),
}
WORKLOADS = HEADLINE | {
    "check": Workload("baseline.yml", 10, converged=True, flags=("--check", "--diff")),
    "python": Workload("python.yml", 10),
    "baseline": Workload("baseline.yml", 3),
    "fresh-wan": Workload("role.yml", 3, round_trip=0.08),
    "baseline-wan": Workload("baseline.yml", 3, converged=True, round_trip=0.08),
}


class Rig:
    """One workload's inventory. Past ten hosts, several names share a container, each on a port of its own."""

    def __init__(self, workload: Workload, machines: list[hosts.Host], scratch: Path, playbooks: Path) -> None:
        self.workload, self.scratch, self.playbook = workload, scratch, playbooks / workload.playbook
        self.machines = machines[: workload.hosts]
        self.endpoints = [(machines[n % CONTAINERS].address, 22) for n in range(workload.hosts)]
        if workload.round_trip or workload.hosts > CONTAINERS:
            relay = DelayRelay(workload.round_trip)
            self.endpoints = [("127.0.0.1", relay.forward(*endpoint)) for endpoint in self.endpoints]
        self.ssh_options = f"-o UserKnownHostsFile={scratch}/known_hosts {SSH_OPTIONS}"
        members = {
            f"host{n:03}": {"ansible_host": address, "ansible_port": port, "rack": f"r{n % 7}"}
            for n, (address, port) in enumerate(self.endpoints)
        }
        common = {
            "ansible_user": "deploy",
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_ssh_private_key_file": f"{scratch}/key",
            "ansible_ssh_common_args": self.ssh_options,
            "payload": f"{scratch}/payload",
        }
        (scratch / "inventory.yml").write_text(json.dumps({"bench": {"hosts": members, "vars": common}}))
        self.floor()  # Learns the host keys, which not every engine will do itself.

    def floor(self) -> float:
        """Seconds to log in to every host at once and run `sudo true`: no engine over OpenSSH can take less."""
        ssh = ["ssh", "-q", "-i", f"{self.scratch}/key", *self.ssh_options.split()]
        start = time.monotonic()
        logins = [
            subprocess.Popen([*ssh, "-p", str(port), f"deploy@{address}", "sudo true"], stdin=subprocess.DEVNULL)
            for address, port in self.endpoints
        ]
        if {login.wait() for login in logins} != {0}:
            raise RuntimeError("a plain ssh login failed")
        return time.monotonic() - start

    def play(self, engine: str, command: list[str], playbook: Path, flags: tuple[str, ...] = ()) -> float:
        """An engine keeps its caches from run to run, but no open connection."""
        for machine in self.machines:
            machine.drop_connections()
        home = self.scratch / engine
        home.mkdir(exist_ok=True)
        environment = {**os.environ, **TUNED, "HOME": str(home), "ANSIBLE_SSH_CONTROL_PATH_DIR": str(home)}
        arguments = [*command, *flags, "-i", f"{self.scratch}/inventory.yml", str(playbook)]
        with open(home / "log", "w+") as log:
            start = time.monotonic()
            status = subprocess.call(arguments, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            seconds = time.monotonic() - start
            if status:
                log.seek(0)
                raise RuntimeError(f"exit {status}: {log.read()[-800:]}")
        return seconds

    def clear(self) -> None:
        for machine in self.machines:
            machine.clear()

    def measure(self, engine: str, command: list[str]) -> tuple[float, str]:
        if not self.workload.converged:
            self.clear()
        seconds = self.play(engine, command, self.playbook, self.workload.flags)
        return seconds, "".join(machine.digest() for machine in self.machines)
