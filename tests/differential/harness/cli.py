"""The `run` command: which cases run where, and the verdicts."""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from casefile import EXPECTED_MARKER, CaseError
from labctl import lifecycle, releases
from labctl.model import Host
from labctl.shell import LabError

from . import recording
from .case import CARRIERS, Case, load
from .hosts import Hosts

CASES = Path(__file__).resolve().parent.parent / "cases"
SHARED_IMAGE = "base"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Replays module cases recorded from Ansible.")
    add = parser.add_argument
    add("-k", dest="pattern", type=re.compile, default="", help="regex searched in FAMILY/NAME")
    add("-c", dest="carriers", action="append", choices=CARRIERS, help="a carrier to use; all by default")
    add("-j", dest="jobs", type=int, default=3, help="containers at a time")
    add("-v", dest="verbose", action="store_true", help="show the engine's output and all that was observed")
    add("--record", action="store_true", help="rewrite the expected sections; PROGRAM is ansible-playbook")
    add("--cases", type=Path, metavar="DIR", default=CASES)
    add("--timeout", type=float, default=1200, metavar="SECONDS", help="limit for each case")
    add("program", metavar="PROGRAM", help="the quorate binary")
    options = parser.parse_args()
    if not (program := shutil.which(options.program)):
        parser.error(f"command not found: {options.program}")
    options.program = Path(program).absolute()
    paths = {str(path.relative_to(options.cases).with_suffix("")): path for path in options.cases.rglob("*.case")}
    options.selected = sorted(item for item in paths.items() if options.pattern.search(item[0]))
    if not options.selected:
        parser.error("no case selected")
    return options


def _judge(hosts: Hosts, host: Host, case: Case, carrier: str, verbose: bool) -> bool:
    started, details = time.monotonic(), ""
    try:
        outcome = hosts.run(case, host, carrier)
        details = outcome.transcript + outcome.recording if verbose else ""
        if carrier == "ansible":
            # Read again, since the case may have been annotated while it ran.
            source = load(case.name, case.path).sections.source
            case.path.write_text(source[:-1] + EXPECTED_MARKER + outcome.recording, "utf-8")
            problems = []
        else:
            problems = list(recording.differences(case, case.sections.expected or "", outcome.recording))
    except (CaseError, LabError, subprocess.TimeoutExpired) as error:
        problems = str(error).splitlines()
    heading = f"{'FAIL' if problems else 'ok':4} {case.name} on {carrier} ({time.monotonic() - started:.1f} s)\n"
    print(heading + "".join(f"     {line}\n" for line in problems) + details, end="", flush=True)
    return not problems


def _run(hosts: Hosts, cases: list[Case], options: argparse.Namespace) -> list[bool]:
    shared = [case for case in cases if case.image is None]
    groups = ([shared] if shared else []) + [[case] for case in cases if case.image]
    carriers = ["ansible"] if options.record else options.carriers or CARRIERS

    def on_one_host(work: tuple[list[Case], str]) -> list[bool]:
        group, carrier = work
        with hosts.fresh(group[0].image or SHARED_IMAGE) as host:
            return [_judge(hosts, host, case, carrier, options.verbose) for case in group]

    pool = ThreadPoolExecutor(options.jobs)
    try:
        work = [
            (chosen, carrier)
            for group in groups
            for carrier in carriers
            if (chosen := [case for case in group if options.record or carrier in case.carriers])
        ]
        return [verdict for verdicts in pool.map(on_one_host, work) for verdict in verdicts]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def main() -> int:
    options = _options()
    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    name = f"differential-{os.getpid()}"
    try:
        cases = [load(*item) for item in options.selected]
        with tempfile.TemporaryDirectory(prefix="lab") as folder:
            lab = lifecycle.up(name, Path(folder), 0, 0, releases.VERSIONS[0], False)
            try:
                verdicts = _run(Hosts(lab, options.program, options.timeout), cases, options)
            finally:
                lifecycle.down(name)
    except (CaseError, LabError) as error:
        print(error, file=sys.stderr)
        return 2
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")
    return 0 if all(verdicts) else 1
