"""A task's variables and its templar. Both stay in Quorate, where `src/template/bridge.rs` answers for them."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, Self

import ansible.template
from ansible.errors import AnsibleUndefinedVariable

from . import link, runtime, wire


class Remote(wire.Tagged, Mapping[Any, Any]):
    """A mapping such as `hostvars`, whose entries are fetched and rendered as they are read."""

    def __init__(self, handle: int) -> None:
        super().__init__("remote", handle)

    def __getitem__(self, key: Any) -> Any:
        for value in link.ask("entry", handle=self._payload, key=key):
            return value
        raise KeyError(key)

    def __iter__(self) -> Iterator[Any]:
        yield from link.ask("keys", handle=self._payload)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return repr(dict(self))


wire.DECODERS["remote"] = Remote


class Variables(MutableMapping[str, Any]):
    """The variables as they were written, as Ansible gives them to plugins. Changes stay in this copy."""

    def __init__(self) -> None:
        self.changes: dict[str, Any] = {}
        self._removed: set[str] = set()
        self._fetched: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name in self.changes:
            return self.changes[name]
        if name in self._removed or not isinstance(name, str):
            raise KeyError(name)
        if name not in self._fetched:
            self._fetched.update(link.ask("variables", names=[name]))
        return self._fetched[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.changes[name] = value

    def __delitem__(self, name: str) -> None:
        self[name]
        self.changes.pop(name, None)
        self._removed.add(name)

    def __iter__(self) -> Iterator[str]:
        self._fetched = link.ask("variables", names=None) | self._fetched
        return iter(dict.fromkeys(name for name in self._fetched if name not in self._removed) | self.changes)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __bool__(self) -> bool:
        return True

    def __or__(self, other: Mapping[str, Any]) -> Self:
        merged = self.copy()
        merged.update(other)
        return merged

    def __ror__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**other, **self}

    def copy(self) -> Self:
        twin = type(self)()
        twin.changes, twin._removed, twin._fetched = dict(self.changes), set(self._removed), dict(self._fetched)
        return twin

    __copy__ = copy


class Templar:
    """Has the methods of Ansible's class of this name. What Quorate has no counterpart for is left to that class."""

    def __init__(self, variables: Mapping[str, Any] | None = None) -> None:
        self.available_variables = Variables() if variables is None else variables
        self._loader = runtime.loader()
        self._overrides: dict[str, Any] = {}

    @property
    def _available_variables(self) -> Mapping[str, Any]:
        return self.available_variables

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_theirs":
            raise AttributeError(name)
        if "_theirs" not in vars(self):
            self._theirs = ansible.template.Templar(loader=self._loader)
        self._theirs.available_variables = dict(self.available_variables)
        return getattr(self._theirs, name)

    def _ask(self, question: str, local: Mapping[str, Any] | None = None, **arguments: Any) -> Any:
        variables = self.available_variables
        extra = {**(variables.changes if isinstance(variables, Variables) else variables), **(local or {})}
        extra = {name: value for name, value in extra.items() if name not in ("hostvars", "vars")}
        return link.ask(question, extra=runtime.with_templates(extra), **arguments)

    def template(self, variable: Any, convert_bare: bool = False, *rest: Any, **options: Any) -> Any:
        settings = self._overrides | (options.get("overrides") or {})
        keeps_backslashes = options.get("escape_backslashes", True)
        if rest or settings or options.get("disable_lookups") or not options.get("preserve_trailing_newlines", True):
            theirs = self.__getattr__("copy_with_new_env")(**self._overrides)
            return theirs.template(variable, *([convert_bare, *rest] if rest or convert_bare else []), **options)
        if convert_bare and isinstance(variable, str) and variable.split(".")[0] in self.available_variables:
            return self.evaluate_expression(variable)
        try:
            return self._ask("render", value=runtime.with_templates(variable), as_file=not keeps_backslashes)
        except AnsibleUndefinedVariable:
            if options.get("fail_on_undefined") is False:
                return variable
            raise

    do_template = template

    def evaluate_expression(self, expression: str, local_variables: Mapping[str, Any] | None = None, **_: Any) -> Any:
        return self._ask("evaluate", local_variables, expression=runtime.trusted(expression), as_condition=False)

    resolve_variable_expression = evaluate_expression

    def evaluate_conditional(self, conditional: str | bool) -> Any:
        if isinstance(conditional, bool):
            return conditional
        return self._ask("evaluate", expression=runtime.trusted(conditional), as_condition=True)

    def copy_with_new_env(self, available_variables: Mapping[str, Any] | None = None, **overrides: Any) -> Self:
        twin = copy.copy(self)
        twin._adopt(available_variables, overrides)
        return twin

    @contextlib.contextmanager
    def set_temporary_context(
        self, available_variables: Mapping[str, Any] | None = None, **overrides: Any
    ) -> Iterator[None]:
        before = self.available_variables, self._overrides
        self._adopt(available_variables, overrides)
        try:
            yield
        finally:
            self.available_variables, self._overrides = before

    def _adopt(self, variables: Mapping[str, Any] | None, overrides: dict[str, Any]) -> None:
        self.available_variables = self.available_variables if variables is None else variables
        self._overrides = self._overrides | {name: value for name, value in overrides.items() if value is not None}
