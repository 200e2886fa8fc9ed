"""The time and memory of one command."""

import subprocess
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Usage:
    seconds: float
    megabytes: float
    """The peak of the largest single process."""


def measure(command: list[str]) -> Usage:
    # Through GNU time, since a child of this process would start with this process's peak.
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as log:
        start = time.monotonic()
        timed = ["/usr/bin/time", "--format=%M", f"--output={peak.name}", *command]
        status = subprocess.call(timed, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        seconds = time.monotonic() - start
        if status:
            log.seek(0)
            raise RuntimeError(f"{command[0]} exited {status}: {log.read()[-800:]}")
        return Usage(seconds, int(peak.read()) / 1000)
