"""Hands the run's events to notification callbacks. Each function returns what the callbacks printed."""

import contextlib
import io
import os
import uuid
from types import SimpleNamespace
from typing import Any

from ansible import constants
from ansible.executor.stats import AggregateStats
from ansible.inventory.host import Host
from ansible.playbook import Playbook
from ansible.playbook.handler import Handler
from ansible.playbook.play import Play
from ansible.playbook.task import Task
from ansible.plugins.loader import callback_loader

from . import link, runtime

Entry = dict[str, Any]

_callbacks: list[Any] = []
_hosts: dict[str, Any] = {}
_tasks: dict[int, Any] = {}
_play: Any = None


class Result:
    """Has the attributes of Ansible's task result, under their old names and their new ones."""

    def __init__(self, task: Entry, host: str, values: Entry, verdict: str) -> None:
        self.host = self._host = _host(host)
        self.task = self._task = _task(task)
        self.result = self._result = values
        self.task_name = self.task.get_name()
        self.task_fields = self._task_fields = {"name": self.task.name, "action": self.task.action, "args": {}}
        self.exception, self.warnings, self.deprecations = None, (), ()
        self._verdict = verdict

    def is_changed(self) -> bool:
        return bool(self.result.get("changed"))

    def is_skipped(self) -> bool:
        return self._verdict == "skipped"

    def is_failed(self) -> bool:
        return self._verdict == "failed"

    def is_unreachable(self) -> bool:
        return self._verdict == "unreachable"


def variables_of(names: list[str]) -> list[str]:
    """The extra variables that can set their options. `load` reports a callback that is broken."""
    found: list[str] = []
    for name in names:
        with contextlib.suppress(Exception):
            kind = callback_loader.get(name, class_only=True)
            options = constants.config.get_configuration_definitions("callback", kind._load_name)
            found += (variable["name"] for option in options.values() for variable in option.get("vars", []))
    return found


def load(names: list[str], variables: Entry) -> None:
    for name in names:
        try:
            _load(name, variables)
        except Exception as error:
            link.warn(f"the callback '{name}' is not run: {error}")


def _load(name: str, variables: Entry) -> None:
    kind = callback_loader.get(name, class_only=True)
    if getattr(kind, "CALLBACK_TYPE", None) == "stdout":
        raise TypeError("it would replace Quorate's own output")
    if not any(callback._original_path == kind._original_path for callback in _callbacks):
        callback = callback_loader.get(name)
        callback.set_options(var_options=variables)
        _callbacks.append(callback)


def _send(method: str, *arguments: Any, **options: Any) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for callback in _callbacks:
            for name in () if getattr(callback, "disabled", False) else (method, "v2_on_any"):
                try:
                    if handle := getattr(callback, name, None):
                        handle(*arguments, **options)
                except Exception as error:
                    link.warn(f"the callback '{callback._load_name}' failed in {name}: {error!r}")
    return printed.getvalue()


def _host(name: str) -> Any:
    return _hosts.setdefault(name, Host(name))


def _task(entry: Entry) -> Any:
    if entry["node"] not in _tasks:
        task = _tasks[entry["node"]] = Handler() if entry["is_handler"] else Task()
        role = entry["role"]
        task.action, task.name = entry["action"], entry["title"].removeprefix(f"{role} : ")
        task.get_path, task.get_play = lambda: entry["path"], lambda: _play
        task.get_name = lambda include_role_fqcn=True: entry["title"]
        if role:
            task._role = SimpleNamespace(_role_name=role.rpartition(".")[2], get_name=lambda **_: role)
    return _tasks[entry["node"]]


def playbook_started(path: str) -> str:
    playbook = Playbook(runtime.loader())
    playbook._file_name, playbook._basedir = path, os.path.dirname(os.path.abspath(path))
    return _send("v2_playbook_on_start", playbook)


def play_started(name: str, hosts: list[str]) -> str:
    global _play
    _play = Play()
    _play.name, _play.hosts, _play._uuid = name, hosts, str(uuid.uuid4())
    return _send("v2_playbook_on_play_start", _play) + ("" if hosts else _send("v2_playbook_on_no_hosts_matched"))


def task_started(task: Entry) -> str:
    if task["is_handler"]:
        return _send("v2_playbook_on_handler_task_start", _task(task))
    return _send("v2_playbook_on_task_start", _task(task), is_conditional=False)


def host_started(task: Entry, host: str) -> str:
    return _send("v2_runner_on_start", _host(host), _task(task))


def host_retries(task: Entry, host: str, left: int) -> str:
    return _send("v2_runner_retry", Result(task, host, {"retries": left + 1, "attempts": 1}, "failed"))


def host_finished(
    task: Entry,
    host: str,
    verdict: str,
    values: Entry,
    changed: bool,
    ignored: bool,
    delegate: str | None,
    label: str | None,
    diffs: list[Entry],
) -> str:
    result = Result(task, host, values | {"changed": changed}, verdict)
    result.task.delegate_to = delegate
    printed = ""
    if diffs:
        result.result["diff"] = diffs
        printed = _send("v2_on_file_diff", result)
    if label is not None:
        result.result["_ansible_item_label"] = label
        return printed + _send(f"v2_runner_item_on_{'failed' if verdict == 'unreachable' else verdict}", result)
    options = {"ignore_errors": ignored} if verdict == "failed" else {}
    return printed + _send(f"v2_runner_on_{verdict}", result, **options)


def included(task: Entry, source: str, hosts: list[str]) -> str:
    file = SimpleNamespace(_filename=source, _task=_task(task), _hosts=list(map(_host, hosts)), _args={}, _vars={})
    return _send("v2_playbook_on_include", file)


def playbook_ended(hosts: list[tuple[str, dict[str, int]]], custom: list[tuple[str | None, Entry]]) -> str:
    stats = AggregateStats()
    for host, counts in hosts:
        stats.processed[host] = 1
        for counter in filter(counts.get, counts):
            getattr(stats, counter)[host] = counts[counter]
    stats.custom = {owner or "_run": values for owner, values in custom}
    return _send("v2_playbook_on_stats", stats)
