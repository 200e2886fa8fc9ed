#!/usr/bin/env python3
"""Processor time and memory for each kind of input that has a limit, at a large size and at ten times that."""

import argparse
import os
import resource
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
import table  # noqa: E402
from usage import measure  # noqa: E402

# A size, and tasks that read it as `n`.
CASES = {
    "Entries of a YAML file": (5_000, "include_vars: entries.yml"),
    "Aliases": (5_000, "include_vars: aliases.yml"),
    "Vaulted values, each shown": (
        500,
        "include_vars: {file: vault.yml, name: vault}, {debug: , loop: '{{ vault.values() | list }}'}",
    ),
    "Depth of includes": (30, "include_tasks: deeper.yml"),
    "Items of a range, in a loop": (2_000, "{debug: , loop: '{{ range(n) | list }}', register: kept}"),
    "Lines that a template makes": (20_000, "set_fact: {kept: '{% for i in range(n) %}line {{ i }}{% endfor %}'}"),
    "Matches of a regex": (20_000, """set_fact: {kept: "{{ ('one ' * n) | regex_replace('o(?=n)', 'x') }}"}"""),
    "Lines of a command's output": (100_000, "{command: 'seq {{ n }}', register: kept}"),
}


def prepare(quorate: Path, size: int, tasks: str) -> None:
    numbers = range(size if "include_vars" in tasks else 0)
    files = {
        "site.yml": f"- {{hosts: localhost, gather_facts: false, vars: {{n: {size}}}, tasks: [{tasks}]}}",
        "entries.yml": "".join(f"key{n}: {{list: [1, 2], text: words}}\n" for n in numbers),
        "aliases.yml": "first: &first {list: [1, 2]}\n" + "".join(f"key{n}: *first\n" for n in numbers),
        "vault.yml": "".join(f"key{n}: secret-{n:09}\n" for n in numbers),
        "deeper.yml": "[set_fact: {at: '{{ at | default(0) + 1 }}'}, {include_tasks: deeper.yml, when: at < n}]",
        "password": "password",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    measure([str(quorate), "vault", "encrypt", "--vault-id", "password", "vault.yml"])


def processor_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(quorate: Path, size: int, tasks: str) -> tuple[float, float]:
    prepare(quorate, size, tasks)
    before = processor_time()
    usage = measure([str(quorate), "run", "site.yml", "--vault-id", "password"])
    return processor_time() - before, usage.megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quorate", type=Path)
    quorate = parser.parse_args().quorate.resolve()
    table.head("Input", "Size", "s", "Tenfold, s", "Ratio", "MB", "Tenfold, MB", "Ratio")
    with tempfile.TemporaryDirectory(prefix="growth") as folder:
        os.chdir(folder)
        for name, (size, tasks) in CASES.items():
            small, large = (min(cost(quorate, count, tasks) for _ in range(5)) for count in (size, 10 * size))
            table.row(
                name,
                size,
                *(figure for pair in zip(small, large, strict=True) for figure in (*pair, pair[1] / pair[0])),
            )


if __name__ == "__main__":
    main()
