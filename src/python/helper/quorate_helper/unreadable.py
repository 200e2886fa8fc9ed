"""Entries that could not be rendered. As in Ansible, they fail only the plugin that reads them."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from ansible.errors import AnsibleError
from jinja2 import StrictUndefined


class Unreadable(StrictUndefined):
    """Fails on any use, even where a copy of its container has let it out."""

    def __init__(self, reason: str) -> None:
        super().__init__(hint=reason, exc=AnsibleError)

    def __repr__(self) -> str:
        return str(self)

    def __deepcopy__(self, memo: Any) -> "Unreadable":
        return self


def _read(entry: Any) -> Any:
    if isinstance(entry, Unreadable):
        entry._fail_with_undefined_error()
    return entry


class _Guarded:
    """Copies stay guarded, and leave the entries unread."""

    def copy(self) -> Any:
        return guarded(unguarded(self))

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> Any:
        return guarded(deepcopy(unguarded(self), memo))


class _List(_Guarded, list[Any]):
    def __getitem__(self, index: Any) -> Any:
        entry = super().__getitem__(index)
        return _List(entry) if isinstance(index, slice) else _read(entry)

    def __iter__(self) -> Iterator[Any]:
        return map(_read, super().__iter__())


class _Dict(_Guarded, dict[Any, Any]):
    def __iter__(self) -> Iterator[Any]:
        """Without this, `dict(...)` would take the entries past the guard."""
        return super().__iter__()

    def __getitem__(self, key: Any) -> Any:
        return _read(super().__getitem__(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return _read(super().get(key, default))

    def pop(self, *arguments: Any) -> Any:
        return _read(super().pop(*arguments))

    def values(self) -> Any:
        return [self[key] for key in self]

    def items(self) -> Any:
        return [(key, self[key]) for key in self]


def guarded(container: list[Any] | dict[Any, Any]) -> Any:
    return _List(container) if isinstance(container, list) else _Dict(container)


def unguarded(value: Any) -> Any:
    """For the way back, on which the entries stay unread."""
    if isinstance(value, _List):
        return list.copy(value)
    return dict(dict.items(value)) if isinstance(value, _Dict) else value
