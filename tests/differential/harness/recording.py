"""What the watcher saw as the lines of a recording, and the comparison of two recordings."""

import base64
import difflib
import json
import re
from collections.abc import Iterator
from typing import Any

from casefile import describe_content

from . import hidden
from .case import CHECK, Case, Task

RESULT = re.compile(r"  (check|first|second): (.*)")


def _content(entry: dict[str, str] | None) -> list[str]:
    return list(describe_content(base64.b64decode(entry.get("content", "")))) if entry else []


def _describe_change(path: str, before: dict[str, str] | None, after: dict[str, str] | None) -> Iterator[str]:
    if after is None:
        yield f"    removed {path}"
        return
    yield f"    {'changed' if before else 'created'} {path}: {after['summary']}"
    if before is None:
        yield from (f"    {line}" for line in _content(after))
    else:
        _, _, *hunks = [*difflib.unified_diff(_content(before), _content(after), n=0, lineterm="")] or ["", ""]
        yield from (f"      {line[0]}{line[2:]}" if line[0] in "+-" else f"      {line}" for line in hunks)


def describe(case: Case, notes: list[dict[str, Any]]) -> Iterator[str]:
    number = 0
    for note in notes:
        if note["task"] != number:
            number = note["task"]
            yield f"task {number}: {case.tasks[number - 1].title}"
        result = hidden.recorded(note["result"], with_diff=note["turn"] == CHECK)
        result = hidden.without_bulk(result, case.tasks[number - 1].hidden)
        yield f"  {note['turn']}: {json.dumps(result, sort_keys=True)}"
        for path, before, after in note["changes"]:
            yield from _describe_change(path, before, after)
        if note["turn"] == CHECK:
            yield from (f"    touched {path}" for path in note["touched"])


def _flatten(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _flatten(item, f"{path}.{key}")
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from _flatten(item, f"{path}.{index}")
    else:
        yield f"{path}: {json.dumps(value)}"


def _facts(task: Task, lines: list[str]) -> Iterator[str]:
    """One line for each thing that is compared."""
    turn = ""
    for line in lines:
        if result := RESULT.fullmatch(line):
            turn = result[1]
            if turn not in task.hidden:
                keys = task.hidden | {key.removeprefix(f"{turn}.") for key in task.hidden}
                yield from _flatten(hidden.compared(json.loads(result[2]), keys), turn)
        elif not {turn, "disk", f"{turn}.disk"} & task.hidden:
            yield f"{turn}: {line.strip()}"


def _by_task(recording: str) -> dict[int, list[str]]:
    _, *parts = re.split(r"^task (\d+): .*\n", recording, flags=re.MULTILINE)
    return {int(number): lines.splitlines() for number, lines in zip(parts[0::2], parts[1::2], strict=True)}


def differences(case: Case, expected: str, observed: str) -> Iterator[str]:
    sides = _by_task(expected), _by_task(observed)
    if len(sides[0]) != len(case.tasks):
        yield f"the recording has {len(sides[0])} tasks and the case {len(case.tasks)}; record it again"
        return
    for number, task in enumerate(case.tasks, start=1):
        ansible, quorate = (list(_facts(task, side.get(number, []))) for side in sides)
        # Where Ansible's check mode leaves a trace, Quorate's need not.
        ansible = [fact for fact in ansible if not fact.startswith(f"{CHECK}: touched ") or fact in quorate]
        if ansible != quorate:
            yield f"task {number}: {task.title}"
            changes = difflib.unified_diff(ansible, quorate, n=0, lineterm="")
            yield from (f"  {line}" for line in list(changes)[2:] if not line.startswith("@@"))
            if failure := re.search(r'"failed": true.*?("msg": ".*?")[,}]', "\n".join(sides[1].get(number, []))):
                yield f"  ({failure[1]})"
