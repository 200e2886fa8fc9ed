"""The case file format and the running of a command, shared with tests/differential."""

import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

EXPECTED_MARKER = "\n-- expected --\n"
ROOT_PLACEHOLDER = "@ROOT@"
SECTION = re.compile(r"^-- (\S+)(?: \((0[0-7]{3})\))? --\n", re.MULTILINE)
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class CaseError(Exception):
    """The case is malformed or could not be run to its end."""


@dataclass(frozen=True)
class InputFile:
    path: PurePosixPath
    mode: int
    text: str


@dataclass(frozen=True)
class Sections:
    source: str  # everything above the expected section
    header: str
    files: list[InputFile]
    expected: str | None


def split_case(text: str) -> Sections:
    source, marker, expected = text.partition(EXPECTED_MARKER)
    source = source if source.endswith("\n") and not marker else source + "\n"
    header, *parts = SECTION.split(source)
    files = []
    for name, mode, body in zip(parts[0::3], parts[1::3], parts[2::3], strict=True):
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise CaseError(f"section path leaves the case folder: {name}")
        files.append(InputFile(path, int(mode or "0644", 8), body))
    return Sections(source, header, files, expected if marker else None)


def unpack(files: list[InputFile], root: Path) -> None:
    (root / "out").mkdir(parents=True)
    for file in files:
        target = root / file.path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(file.text.replace(ROOT_PLACEHOLDER, str(root)), "utf-8")
        target.chmod(file.mode)


def isolated_environment(scratch: Path) -> dict[str, str]:
    """Inherit only PATH, and keep every temporary file inside `scratch`."""
    home, tmp = scratch / "home", scratch / "tmp"
    home.mkdir()
    tmp.mkdir()
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(home),
        "TMPDIR": str(tmp),
        "LC_ALL": "C.UTF-8",
        "TZ": "UTC",
        # Ansible expands "~" from the password database here, not from HOME.
        "ANSIBLE_REMOTE_TMP": str(home / "remote"),
        "ANSIBLE_ASYNC_DIR": str(home / "async"),
        # Interpreter discovery would add machine-specific facts to results.
        "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
    }


def invoke(
    argv: list[str], cwd: Path, env: dict[str, str], timeout: float, typed: str = ""
) -> tuple[int | None, str]:
    """Return the exit status (None after a time-out) and stdout plus stderr."""
    # A file, not a pipe: a background job may hold its descriptors open.
    with tempfile.TemporaryFile() as sink, tempfile.TemporaryFile(buffering=0) as source:
        source.write(typed.encode())
        source.seek(0)
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=source if typed else subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(timeout)
        finally:
            if process.poll() is None:
                stop(process)
        sink.seek(0)
        return status, COLOUR.sub("", sink.read().decode("utf-8", "replace"))


def stop(process: subprocess.Popen[bytes]) -> None:
    """End a process group, first giving it a moment to end its own workers."""
    os.killpg(process.pid, signal.SIGTERM)
    try:
        process.wait(3)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def describe_content(data: bytes) -> Iterator[str]:
    try:
        *lines, tail = data.decode("utf-8").split("\n")
    except UnicodeDecodeError:
        yield f"  sha256 {hashlib.sha256(data).hexdigest()}"
        return
    for line in [*lines, tail] if tail else lines:
        if line.isprintable() and not line.endswith(" "):
            yield f"  | {line}".rstrip()
        else:
            yield f"  {json.dumps(line)}"
    if tail:
        yield "  (no final newline)"
