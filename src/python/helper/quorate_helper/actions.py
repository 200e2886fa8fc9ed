"""Runs an action plugin. All that it does to a host is a question to `../../actions.rs`."""

import os
import types
from collections.abc import Mapping
from typing import Any

from ansible import errors
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins import loader as plugin_loader
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase

from . import link, runtime, wire
from .variables import Templar, Variables


def on_host(question: str, /, **arguments: Any) -> Any:
    answer = link.ask(question, **arguments)
    if "lost" in answer:
        raise errors.AnsibleConnectionFailure(answer["lost"])
    return answer["value"]


class Become:
    """Quorate's connection is already the other account, so a command needs no wrapping."""

    def __init__(self, method: str, user: str) -> None:
        self.name = method
        self._options = {"become_user": user}

    def get_option(self, option: str, *_: object, **__: object) -> str:
        return self._options[option]

    def build_become_command(self, command: str, _: object) -> str:
        return command


class Connection(ConnectionBase):
    transport = ""
    has_pipelining = True
    docker_cmd = "docker"

    def __init__(self, context: Any, login: dict[str, Any]) -> None:
        super().__init__(context)
        self.transport = self._load_name = context.connection
        self._options = login
        self._remote_is_local = False

    def get_option(self, option: str, *_: object, **__: object) -> Any:
        return self._options[option]

    def has_option(self, option: str) -> bool:
        return option in self._options

    def is_pipelining_enabled(self, wrap_async: bool = False) -> bool:
        return False

    def _connect(self) -> "Connection":
        return self

    def close(self) -> None:
        """The run goes on using it."""

    def reset(self) -> None:
        on_host("reset")

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        status, stdout, stderr = on_host("command", line=cmd, input=in_data, escalate=bool(sudoable))
        return status, wire.to_bytes(stdout), wire.to_bytes(stderr)

    def put_file(self, in_path: str, out_path: str) -> None:
        if not os.path.isfile(in_path):
            raise errors.AnsibleFileNotFound(f"file or module does not exist: {in_path}")
        on_host("put", source=os.path.abspath(in_path), destination=out_path)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        on_host("fetch", source=in_path, destination=os.path.abspath(out_path))


def execute_module(
    self: Any,
    module_name: str | None = None,
    module_args: Mapping[str, Any] | None = None,
    tmp: object = None,
    task_vars: object = None,
    persist_files: bool = False,
    delete_remote_tmp: object = None,
    wrap_async: bool = False,
    ignore_unknown_opts: bool = False,
) -> Any:
    """Takes the place of `ActionBase._execute_module`."""
    is_ours = isinstance(self._connection, Connection)
    if not is_ours and self._connection.transport != "local":
        raise errors.AnsibleError(f"Quorate has no connection '{self._connection.transport}'")
    if self._task.check_mode and not self._supports_check_mode:
        raise errors.AnsibleError("check mode is not supported for this operation")
    environment: dict[str, Any] = {}
    self._compute_environment_string(environment)
    return on_host(
        "module",
        name=module_name or self._task.action,
        arguments=self._task.args if module_args is None else module_args,
        environment=[[str(name), str(value)] for name, value in environment.items()],
        check_mode=bool(self._task.check_mode),
        diff_mode=bool(self._task.diff),
        folder=None if self._is_become_unprivileged() else self._connection._shell.tmpdir,
        in_background=bool(wrap_async),
        on_controller=not is_ours,
        ignore_unknown=ignore_unknown_opts,
    )


# What the running plugin wants changed in the run, which `modules/result.rs` reads.
effects: list[list[Any]] = []


def register_host_variables(self: Any, variables: Mapping[str, Any], layer: Any = None) -> None:
    effects.append([layer.name if layer is not None else "REGISTER_VARS", variables])


def add_host(self: Any, host_name: str, *, host_vars: Any = None, parent_group_names: Any = None) -> bool:
    effects.append(["add_host", {"host_name": host_name, "host_vars": host_vars, "groups": parent_group_names}])
    return True


def add_group(self: Any, group_name: str, *, parent_group_names: Any = None) -> bool:
    effects.append(["add_group", {"name": group_name, "parents": parent_group_names}])
    return True


ActionBase._execute_module = execute_module
for method in (register_host_variables, add_host, add_group):
    # Plugins tell by these whether their Ansible has them.
    if hasattr(ActionBase, method.__name__):
        setattr(ActionBase, method.__name__, method)


def with_effects(result: Mapping[str, Any]) -> dict[str, Any]:
    """Before Ansible had the methods, a plugin asked with these keys."""
    if "add_host" in result:
        effects.append(["add_host", result["add_host"]])
    if "add_group" in result:
        add_group(None, result["add_group"], parent_group_names=result.get("parent_groups"))
    return {**result, "_ansible_effects": list(effects)}


def make_task(keywords: dict[str, Any], search_path: list[str], role: list[str] | None) -> Any:
    class PlacedTask(Task):
        def get_search_path(self) -> list[str]:
            return list(search_path)

    task = PlacedTask(block=Block(play=Play()))
    for name, value in keywords.items():
        setattr(task, name, value)
    if role:
        task._role = types.SimpleNamespace(_role_path=role[1], _role_name=role[0], get_name=lambda **_: role[0])
    return task


def make_connection(context: Any, login: dict[str, Any], remote_tmp: str) -> Connection:
    connection = Connection(context, login)
    connection._shell.set_options(direct={"remote_tmp": remote_tmp})
    connection.become = Become(context.become_method, context.become_user) if context.become else None
    return connection


def run(
    plugin: str,
    keywords: dict[str, Any],
    context: dict[str, Any],
    login: dict[str, Any],
    remote_tmp: str,
    folder: str,
    search_path: list[str],
    role: list[str] | None,
    delegated: bool,
    is_command: bool,
) -> Any:
    runtime.loader().set_basedir(folder)
    task, play_context, variables = make_task(keywords, search_path, role), PlayContext(), Variables()
    for name, value in context.items():
        setattr(play_context, name, value)
    if delegated:
        variables["ansible_delegated_vars"] = {task.delegate_to: link.ask("delegate")}
    action = plugin_loader.action_loader.get(
        plugin,
        task=task,
        connection=make_connection(play_context, login, remote_tmp),
        play_context=play_context,
        loader=runtime.loader(),
        templar=Templar(variables),
        shared_loader_obj=plugin_loader,
        collection_list=task.collections or None,
    )
    if action is None:
        raise errors.AnsibleError(f"the action plugin '{plugin}' does not load")
    if "_raw_params" in task.args and not getattr(action, "supports_raw_params", True) and not is_command:
        raise errors.AnsibleError(f"{plugin} takes no free-form text")
    effects.clear()
    try:
        return with_effects(action.run(task_vars=variables))
    except errors.AnsibleConnectionFailure as error:
        return {"unreachable": True, "msg": str(error)}
    except (errors.AnsibleActionFail, errors.AnsibleActionSkip) as error:
        verdict = "failed" if isinstance(error, errors.AnsibleActionFail) else "skipped"
        own = vars(error).get("_result") or vars(error).get("result") or {}
        return {**own, verdict: True, "msg": str(error), "_ansible_aborted": True}
    finally:
        action.cleanup()
