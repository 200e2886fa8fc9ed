"""Runs on a test host during a case, and prints a JSON line for each result that the playbook hands it.

Usage: watcher.py PROBE PATH... Each line also holds what changed below the paths, and in the output of the probe.
"""

import base64
import contextlib
import grp
import hashlib
import json
import os
import pwd
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PIPES = Path("/run/watcher")
LONGEST_SHOWN = 64 * 1024
# A time before 2021 was set on purpose. Later ones come from the clock.
DELIBERATE_TIMES_END = 1_609_459_200

Entry = dict[str, str]
Snapshot = dict[str, tuple[int, Entry]]


def walk(path: str) -> Iterator[tuple[str, os.stat_result]]:
    with contextlib.suppress(FileNotFoundError):
        status = os.lstat(path)
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            for name in os.listdir(path):
                yield from walk(f"{path}/{name}")


def owners(status: os.stat_result) -> str:
    user, group = str(status.st_uid), str(status.st_gid)
    with contextlib.suppress(KeyError):
        user = pwd.getpwuid(status.st_uid).pw_name
    with contextlib.suppress(KeyError):
        group = grp.getgrgid(status.st_gid).gr_name
    return f"{user}:{group}"


def describe(path: str, status: os.stat_result) -> Entry:
    words, content = [stat.filemode(status.st_mode), owners(status)], b""
    if stat.S_ISLNK(status.st_mode):
        words.append(f"-> {os.readlink(path)}")
    elif stat.S_ISREG(status.st_mode):
        content = Path(path).read_bytes()
        if status.st_nlink > 1:
            words.append(f"links={status.st_nlink}")
    if len(content) > LONGEST_SHOWN:
        words.append(f"sha256={hashlib.sha256(content).hexdigest()}")
        content = b""
    if status.st_mtime < DELIBERATE_TIMES_END:
        words.append(f"mtime={int(status.st_mtime)}")
    for name in sorted(os.listxattr(path, follow_symlinks=False)):
        words.append(f"{name}={os.getxattr(path, name, follow_symlinks=False).hex()}")
    return {"summary": " ".join(words), "content": base64.b64encode(content).decode()}


def look(probe: str, roots: list[str], earlier: Snapshot) -> Snapshot:
    snapshot: Snapshot = {}
    for root in roots:
        for path, status in walk(root):
            # A clock tick can hold two writes, so only what was not written lately is taken as read.
            settled = status.st_ctime < STARTED and earlier.get(path, (0, {}))[0] == status.st_ctime_ns
            with contextlib.suppress(FileNotFoundError):
                snapshot[path] = earlier[path] if settled else (status.st_ctime_ns, describe(path, status))
    if os.path.exists(probe):
        output = subprocess.run(["sh", probe], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False).stdout
        snapshot["probe"] = (0, {"summary": "output", "content": base64.b64encode(output).decode()})
    return snapshot


def compare(before: Snapshot, after: Snapshot) -> dict[str, object]:
    changes, touched = [], []
    for path in sorted(before.keys() | after.keys()):
        (old_time, old), (new_time, new) = (side.get(path, (0, None)) for side in (before, after))
        if old != new:
            changes.append((path, old, new))
        elif old_time != new_time:
            touched.append(path)
    return {"changes": changes, "touched": touched}


def main(probe: str, *roots: str) -> None:
    before = look(probe, list(roots), {})
    print("ready", flush=True)
    while (request := (PIPES / "ask").read_text().split()) != ["end"]:
        task, turn, result = request
        after = look(probe, list(roots), before)
        note = {"task": int(task), "turn": turn, "result": json.loads(base64.b64decode(result))}
        print(json.dumps(note | compare(before, after)), flush=True)
        before = after
        (PIPES / "done").write_text("\n")


def make_pipes() -> None:
    shutil.rmtree(PIPES, ignore_errors=True)
    PIPES.mkdir()
    for name in ("ask", "done"):
        os.mkfifo(PIPES / name)
        (PIPES / name).chmod(0o666)


make_pipes()
STARTED = PIPES.stat().st_ctime
main(*sys.argv[1:])
