"""Loads Ansible once, then forks a worker for each connection until standard input closes."""

import contextlib
import os
import select
import shutil
import signal
import socket
import sys
import traceback


def main(folder: str) -> None:
    # Apart from the terminal's signals: Quorate decides when this ends.
    os.setsid()
    greeting = os.fdopen(os.dup(1), "w")
    # What a plugin prints must not land among Quorate's results.
    os.dup2(2, 1)
    with greeting:
        try:
            from . import runtime, worker

            runtime.load()
        except Exception:
            traceback.print_exc(file=greeting)
            sys.exit(1)
        listener = socket.create_server(f"{folder}/socket", family=socket.AF_UNIX)
        greeting.write("ready\n")

    workers: set[int] = set()

    def reap(*_: object) -> None:
        for pid in list(workers):
            with contextlib.suppress(ChildProcessError):
                if os.waitpid(pid, os.WNOHANG)[0]:
                    workers.discard(pid)

    signal.signal(signal.SIGCHLD, reap)
    try:
        while 0 not in select.select([0, listener.fileno()], [], [])[0]:
            with listener.accept()[0] as connection:
                if pid := os.fork():
                    workers.add(pid)
                    continue
                try:
                    listener.close()
                    worker.serve(connection, folder)
                finally:
                    os._exit(0)
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for pid in workers:
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
        shutil.rmtree(folder, ignore_errors=True)
