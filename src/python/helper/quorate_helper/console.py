"""Runs one line that was typed in the debugger, and tells what it printed and changed."""

import contextlib
import copy
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task

from . import wire
from .variables import Variables

_names: dict[str, Any] = {}


class DebuggedTask(Task):
    """Has the keywords as plain attributes, since they are rendered already."""

    def __init__(self, keywords: dict[str, Any], title: str, path: str) -> None:
        super().__init__()
        for name, value in keywords.items():
            setattr(self, name, value)
        self._title, self._path = title, path

    def get_name(self, include_role_fqcn: bool = True) -> str:
        return self._title

    def get_path(self) -> str:
        return self._path


def _host(name: str, address: str, vars: dict[str, Any], groups: list[str]) -> Any:
    host = Host(name)
    host.address, host.vars, host.groups = address, vars, [Group(group) for group in groups]
    return host


def _play_context(fields: dict[str, Any]) -> Any:
    context = PlayContext()
    for name, value in fields.items():
        setattr(context, name, value)
    return context


def _state(objects: Mapping[str, Any], fields: Mapping[str, Iterable[str]]) -> dict[str, dict[str, Any]]:
    return {
        owner: {name: copy.deepcopy(getattr(objects[owner], name, None)) for name in names}
        for owner, names in fields.items()
    }


def run(
    line: str,
    host: dict[str, Any],
    task: dict[str, Any],
    title: str,
    path: str,
    context: dict[str, Any],
    arguments: dict[str, Any],
    result: Any,
) -> dict[str, Any]:
    shown_task, variables = DebuggedTask(task | {"args": copy.deepcopy(arguments)}, title, path), Variables()
    objects = {"task": shown_task, "host": _host(**host), "play_context": _play_context(context)}
    fields = {
        "task": task.keys() - {"args"},
        "host": ("name", "address", "vars"),
        "play_context": PlayContext.fattributes,
    }
    earlier, utr = _state(objects, fields), SimpleNamespace(**result)
    _names.update(objects, task_vars=variables)
    _names["result"] = SimpleNamespace(host=objects["host"], task=shown_task, _result=result, utr=utr)
    command, _, expression = line.partition(" ")
    answer: dict[str, Any] = {}
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            if command in ("p", "pprint"):
                answer = _shown(eval(expression, _names))
            else:
                exec(compile(f"{line}\n", "<debugger>", "single"), _names)  # noqa: S102
        except Exception as error:
            answer["may_be_jinja"] = isinstance(error, NameError | SyntaxError | AttributeError | TypeError)
            print(f"***{type(error).__name__}:{error!r}")
    # A list or a mapping that was read may have been changed in place.
    touched, before = variables._fetched | variables.changes, Variables()
    known = {name: before[name] for name in touched if name in before}
    touched = {name: value for name, value in touched.items() if name not in variables._removed}
    changes = [*_changes("task.args", arguments, shown_task.args), *_changes("task_vars", known, touched)]
    for owner, later in _state(objects, fields).items():
        changes += _changes(owner, earlier[owner], later)
    return answer | {"printed": output.getvalue().rstrip("\n"), "changes": changes}


def _shown(value: Any) -> dict[str, Any]:
    """Quorate shows plain data itself, since it then masks passwords by their keys too."""
    with contextlib.suppress(TypeError, ValueError):
        json.dumps(value)
        return {"value": value}
    print(repr(value))
    return {}


def _changes(owner: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[list[Any]]:
    for name, value in after.items():
        is_same = name in before and wire.dumps({name: before[name]}) == wire.dumps({name: value})
        if not is_same and not isinstance(value, wire.Tagged):
            yield [owner, name, value]
    yield from ([owner, name] for name in before if name not in after)
