"""Everything that is not compared in any case. README.md repeats these lists."""

import contextlib
import json
import re
from typing import Any

# Keys of a result whose value changes from run to run. Only their presence is compared.
VOLATILE_KEYS = {
    *("atime", "mtime", "ctime", "start", "end", "delta", "elapsed", "date", "cache_update_time"),
    *("inode", "dev", "pid"),
}
# Keys that describe the engine, not what the module did.
ENGINE_KEYS = {"invocation", "exception", "warnings", "deprecations", "failed_when_suppressed_exception"}
# Messages have other words, so a failed result is compared by these alone.
FAILURE_KEYS = {"failed", "changed", "rc", "stdout", "stderr", "status", "content", "json", "results", "item"}
# Of a folder, these depend on the file system under the container.
FILE_SYSTEM_KEYS = {"size", "nlink", "blocks", "disk_usage_bytes"}
LONGEST_HIDDEN = 200

TEMPORARY_NAMES = [
    (re.compile(r"\.\d+\.\d{4}-\d\d-\d\d@\d\d:\d\d:\d\d~"), ".@BACKUP@~"),
    (re.compile(r"(?:/[\w.-]+)*/ansible-(?:tmp|local|moduletmp)-[\w.-]+(?:/[\w.-]+)*"), "@TEMPORARY@"),
    (re.compile(r"(?<=ansible\.)\w{8}\b"), "@RANDOM@"),
]


def without_temporary_names(text: str) -> str:
    for pattern, placeholder in TEMPORARY_NAMES:
        text = pattern.sub(placeholder, text)
    return text


def _shown(side: Any) -> Any:
    """`--diff` shows a mapping as JSON, so the two are the same."""
    with contextlib.suppress(ValueError, TypeError):
        if isinstance(mapping := json.loads(side), dict) and "path" in mapping:
            return mapping
    return side or ""


def _differences(diff: Any) -> list[Any]:
    """What `--diff` would show: no headers, and nothing that is the same on both sides."""
    found = []
    for part in diff if isinstance(diff, list) else [diff]:
        before, after = (_shown(part.get(side)) if isinstance(part, dict) else "" for side in ("before", "after"))
        if isinstance(before, dict) and isinstance(after, dict):
            same = {key for key in before.keys() & after.keys() if before[key] == after[key]}
            before, after = ({key: side[key] for key in side.keys() - same} for side in (before, after))
        if before != after:
            found.append({"before": before, "after": after})
    return found


def recorded(value: Any, with_diff: bool) -> Any:
    """A result as it is stored."""
    if isinstance(value, list):
        return [recorded(item, with_diff) for item in value]
    if not isinstance(value, dict):
        return value
    kept: dict[str, Any] = {}
    for key, item in value.items():
        if key == "diff":
            if with_diff and (differences := _differences(item)):
                kept[key] = differences
        elif key in VOLATILE_KEYS and item is not None:
            kept[key] = "*"
        elif key not in ENGINE_KEYS and (key, item) != ("failed", False):
            kept[key] = recorded(item, with_diff)
    return kept


def without_bulk(value: Any, hidden: frozenset[str]) -> Any:
    """What is both hidden and long, such as every property of a unit, is not worth storing."""
    if not isinstance(value, dict):
        return value
    return {
        key: "*" if key in hidden and len(str(item)) > LONGEST_HIDDEN else without_bulk(item, hidden)
        for key, item in value.items()
    }


def compared(value: Any, hidden: frozenset[str], path: str = "") -> Any:
    """A stored result as it is compared. `hidden` holds keys, or dotted paths of keys."""
    if isinstance(value, list):
        return [compared(item, hidden, path) for item in value]
    if not isinstance(value, dict):
        return value
    failed = value.get("failed") is True
    if value.get("skipped") is True:
        hidden |= {"msg"}
    if value.get("state") == "directory" or value.get("isdir") is True:
        hidden |= {f"{path}{key}" for key in FILE_SYSTEM_KEYS}
    return {
        key: compared(item, hidden, f"{path}{key}.")
        for key, item in value.items()
        if not {key, path + key} & hidden and (key in FAILURE_KEYS or not failed)
    }
