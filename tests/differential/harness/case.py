"""A case, and the playbook that runs each of its tasks in check mode, for real, and again."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from casefile import CaseError, Sections, split_case

CARRIERS = ("agent", "shell", "local")
CHECK, FIRST, SECOND = "check", "first", "second"
DIRECTIVE = re.compile(r"^  # (once|hide)\b:?(.*)$", re.MULTILINE)
# Hands a result to guest/watcher.py, and waits until that has looked at the files.
NOTE = """\
- raw: echo {number} {turn} {{{{ {name} | to_json | b64encode }}}} > /run/watcher/ask; read _ < /run/watcher/done
  become: false
"""


@dataclass(frozen=True)
class Task:
    text: str
    once: bool
    hidden: frozenset[str]

    @property
    def title(self) -> str:
        return self.text.splitlines()[0].removeprefix("- ")


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    sections: Sections
    image: str | None
    watched: list[str]
    carriers: list[str]
    tasks: list[Task]


def _parse_task(text: str, hidden_in_case: list[str]) -> Task:
    directives = DIRECTIVE.findall(text)
    hidden = [key for kind, keys in directives if kind == "hide" for key in keys.split()]
    once = any(kind == "once" for kind, _ in directives)
    return Task(text, once, frozenset(hidden + hidden_in_case))


def load(name: str, path: Path) -> Case:
    sections = split_case(path.read_text("utf-8"))
    header: dict[str, list[str]] = {key: [] for key in ("purpose", "image", "watch", "hide", "carriers")}
    for line in filter(None, sections.header.splitlines()):
        key, _, value = line.partition(":")
        if key not in header:
            raise CaseError(f"{path}: unexpected header line: {line!r}")
        header[key] += value.split()
    if header["watch"] and not header["image"]:
        raise CaseError(f"{path}: a case that writes outside /srv needs a host of its own; add an 'image:' line")
    text = next((file.text for file in sections.files if str(file.path) == "tasks.yml"), "")
    tasks = [_parse_task(task, header["hide"]) for task in re.split(r"^(?=- )", text, flags=re.MULTILINE)[1:]]
    if not tasks:
        raise CaseError(f"{path}: no tasks in a section called tasks.yml")
    image, carriers = next(iter(header["image"]), None), header["carriers"] or list(CARRIERS)
    return Case(name, path, sections, image, ["/srv", *header["watch"]], carriers, tasks)


def _turn(task: Task, number: int, turn: str) -> str:
    # Later tasks read `previous`, so only a task's last turn may set it.
    name = "previous" if task.once or turn == SECOND else turn
    run = textwrap.indent(f"{task.text.rstrip()}\n  register: {name}\n", "  ")
    keywords = "  check_mode: true\n  diff: true\n" if turn == CHECK else ""
    steps = f"- block:\n{run}{keywords}  ignore_errors: true\n" + NOTE.format(number=number, turn=turn, name=name)
    if turn == SECOND:
        return f"- when: {FIRST} is not failed\n  block:\n{textwrap.indent(steps, '  ')}"
    return steps


def playbook(case: Case, host: str) -> str:
    steps = (
        _turn(task, number, turn)
        for number, task in enumerate(case.tasks, start=1)
        for turn in ([FIRST] if task.once else [CHECK, FIRST, SECOND])
    )
    return f"- hosts: {host}\n  gather_facts: false\n  become: true\n  tasks:\n{textwrap.indent(''.join(steps), '  ')}"
