"""Runs one line that was typed in the debugger, and tells what it printed and changed."""

import contextlib
import copy
import io
import json
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from . import wire
from .variables import Variables

_names: dict[str, Any] = {}


class Named(SimpleNamespace):
    def __repr__(self) -> str:
        return f"TASK: {self.name}" if hasattr(self, "action") else str(self.name)


def run(line: str, host: str, task: dict[str, str], arguments: dict[str, Any], result: Any) -> dict[str, Any]:
    shown_task, variables = Named(**task, args=copy.deepcopy(arguments)), Variables()
    _names.update(task=shown_task, task_vars=variables, host=Named(name=host))
    utr = SimpleNamespace(**result)
    _names["result"] = SimpleNamespace(host=_names["host"], task=shown_task, _result=result, utr=utr)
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
