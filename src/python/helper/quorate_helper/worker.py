"""Serves one request after another on one connection."""

import contextlib
import faulthandler
import importlib
import os
import signal
import socket
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleError

from . import link, runtime, wire


def serve(connection: socket.socket, folder: str) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with open(f"{folder}/trace-{os.getpid()}", "w") as trace:
        faulthandler.enable(trace)
        faulthandler.register(signal.SIGUSR1, trace, chain=True)
        link.connect(connection)
        link.send({"hello": os.getpid()})
        while line := link.receive():
            link.send_line(answer(line))


def answer(line: bytes) -> bytes:
    try:
        name, arguments = wire.loads(line)["ask"]
        module, function = name.split(".")
        with leaving_no_trace():
            handle = getattr(importlib.import_module(f"{__package__}.{module}"), function)
            return wire.dumps({"done": handle(**arguments)})
    except BaseException as error:
        return wire.dumps({"failed": describe(error)})


@contextlib.contextmanager
def leaving_no_trace() -> Iterator[None]:
    """In Ansible each task has a process of its own, so plugins are free to change these."""
    environment, folder = dict(os.environ), os.getcwd()
    try:
        yield
    finally:
        if os.environ != environment:
            os.environ.clear()
            os.environ.update(environment)
        os.chdir(folder)
        runtime.loader().cleanup_all_tmp_files()
        sys.stdout.flush()
        sys.stderr.flush()


def describe(error: BaseException) -> dict[str, Any]:
    undefined = runtime.is_undefined_error(error)
    if undefined or isinstance(error, AnsibleError):
        return {"message": str(error), "traceback": None, "undefined": undefined}
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(os.path.dirname(__file__))]
    lines = ["Traceback (most recent call last):\n", *traceback.format_list(theirs or frames)]
    return {"message": f"{type(error).__name__}: {error}", "traceback": "".join(lines), "undefined": False}
