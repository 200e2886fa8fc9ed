"""Finds plugins by name, and calls filters, tests and lookups."""

import importlib
from collections.abc import Callable
from typing import Any

import ansible.template
from ansible.errors import AnsibleError
from ansible.plugins import loader as plugin_loader
from ansible.utils.collection_loader._collection_finder import _get_collection_metadata
from jinja2 import Undefined, UndefinedError, pass_context

from . import runtime, wire
from .variables import Templar, Variables


def loader_of(kind: str) -> Any:
    return getattr(plugin_loader, f"{kind}_loader")


def presence(kind: str, name: str) -> str | dict[str, str]:
    if collection := _missing_collection(kind, name):
        return {"missing_collection": collection}
    try:
        plugin = loader_of(kind).get(name, class_only=kind not in ("filter", "test"))
    except KeyError:
        plugin = None
    if plugin is None:
        return "unknown"
    return "installed" if "." in plugin.ansible_name.removeprefix("ansible.legacy.") else "own"


def _missing_collection(kind: str, name: str) -> str | None:
    """Follows redirects."""
    if name.count(".") < 2 or name.startswith("ansible.legacy."):
        if _is_in_folders(kind, name):
            return None
        name = f"ansible.builtin.{name.removeprefix('ansible.legacy.')}"
    seen = set()
    while name.count(".") >= 2 and name not in seen:
        seen.add(name)
        namespace, collection, short = name.split(".", 2)
        try:
            importlib.import_module(f"ansible_collections.{namespace}.{collection}")
        except ImportError:
            return f"{namespace}.{collection}"
        routes = _get_collection_metadata(f"{namespace}.{collection}").get("plugin_routing") or {}
        name = (routes.get(kind) or {}).get(short, {}).get("redirect", "")
    return None


def _is_in_folders(kind: str, name: str) -> bool:
    try:
        return loader_of(kind).get(name, class_only=kind not in ("filter", "test")) is not None
    except (KeyError, AnsibleError):
        return False


_functions: dict[tuple[str, str], Any] = {}


def apply(kind: str, name: str, arguments: list[Any], options: dict[str, Any], folder: str) -> Any:
    """A filter or a test. Its input is the first argument."""
    runtime.loader().set_basedir(folder)
    if (kind, name) not in _functions:
        _functions[kind, name] = loader_of(kind).get(name)
    plugin = _functions[kind, name]
    if not getattr(plugin, "accept_args_markers", not runtime.HAS_TAGS):
        _refuse_undefined(*arguments, *options.values())
    function = plugin.j2_function
    if hasattr(function, "jinja_pass_arg"):
        variables = dict(Variables()) if function.jinja_pass_arg.name == "context" else {}
        result = _inside_template(variables, lambda context: context.call(function, *arguments, **options))
    else:
        result = function(*arguments, **options)
    return bool(result) if kind == "test" else result


def _inside_template(variables: dict[str, Any], work: Callable[[Any], Any]) -> Any:
    """Jinja's context and environment work only while Ansible renders something."""
    outcomes: list[Any] = []
    errors: list[Exception] = []

    @pass_context
    def call(context: Any) -> str:
        try:
            outcomes.append(wire.settled(work(context)))
        except Exception as error:
            errors.append(error)
        return "done"

    templar = ansible.template.Templar(loader=runtime.loader(), variables=variables | {"quorate_call": call})
    templar.template(runtime.template("{{ quorate_call() }}"))
    if errors:
        raise errors[0]
    return outcomes[0]


def look_up(name: str, arguments: list[Any], options: dict[str, Any], folder: str) -> list[Any]:
    runtime.loader().set_basedir(folder)
    variables = Variables()
    plugin = plugin_loader.lookup_loader.get(name, loader=runtime.loader(), templar=Templar(variables))
    if not getattr(plugin, "accept_args_markers", False):
        _refuse_undefined(*arguments, *options.values())
    found = plugin.run(arguments, variables=variables, **options)
    if found is None:
        return []
    return [found] if isinstance(found, str | bytes | dict) or not hasattr(found, "__iter__") else list(found)


def call_method(receiver: Any, name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    try:
        return getattr(receiver, name)(*arguments, **options)
    except Exception as error:
        raise AnsibleError(str(error)) from None


def _refuse_undefined(*values: Any) -> None:
    for value in values:
        if isinstance(value, Undefined):
            raise UndefinedError(value._undefined_message)
