"""Inventory plugins and vars plugins. What they trust as a template is one, as it is in Ansible."""

import functools
import os
from typing import Any

import ansible.utils.vars
from ansible.errors import AnsibleError
from ansible.inventory.data import InventoryData
from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.plugins.loader import inventory_loader, vars_loader

from . import runtime

Entry = dict[str, Any]


def read(name: str, source: str, known: Entry, extra_vars: Entry, use_cache: bool) -> Entry | None:
    """What the plugin adds to the inventory so far, or None if the source is not for it."""
    plugin = inventory_loader.get(name)
    if not plugin.verify_file(source):
        return None
    data = _rebuild(known)
    before = {entity: dict(entity.vars) for entity in (*data.hosts.values(), *data.groups.values())}
    ansible.utils.vars.load_extra_vars.extra_vars = extra_vars
    runtime.loader().set_basedir(os.getcwd())
    data.current_source = source
    plugin.parse(data, runtime.loader(), source, cache=use_cache)
    if getattr(plugin, "_cache", None) is not None and hasattr(plugin, "update_cache_if_changed"):
        plugin.update_cache_if_changed()

    def describe(entity: Any) -> Entry:
        old = before.get(entity, {})
        new = {key: value for key, value in entity.vars.items() if key not in old or old[key] is not value}
        if getattr(entity, "priority", 1) != 1:
            new["ansible_group_priority"] = entity.priority
        trusts_all = getattr(plugin, "trusted_by_default", False)
        return {"name": entity.name, "variables": runtime.as_variables(new, trusts_all)}

    def members(group: Any) -> Entry:
        return {"hosts": [host.name for host in group.hosts], "children": [child.name for child in group.child_groups]}

    return {
        "hosts": [describe(host) for host in data.hosts.values()],
        "groups": [describe(group) | members(group) for group in data.groups.values()],
    }


def _rebuild(known: Entry) -> Any:
    data = InventoryData()
    for host in known["hosts"]:
        data.add_host(host["name"])
        data.hosts[host["name"]].vars = host["variables"]
    for group in known["groups"]:
        data.groups.setdefault(group["name"], Group(group["name"])).vars = group["variables"]
    for group in known["groups"]:
        for host in group["hosts"]:
            data.groups[group["name"]].add_host(data.hosts[host])
        for child in group["children"]:
            data.groups[group["name"]].add_child_group(data.groups[child])
    return data


@functools.cache
def _vars_plugin(name: str) -> Any:
    plugin = vars_loader.get(name)
    if plugin is None:
        raise AnsibleError(f"there is no vars plugin named '{name}'")
    return plugin


def stage(name: str) -> str | None:
    """When a vars plugin asks to run: `inventory`, `task` or `all`."""
    plugin = _vars_plugin(name)
    own = plugin.get_option("stage") if hasattr(plugin, "has_option") and plugin.has_option("stage") else None
    return str(own) if own else None


def variables(name: str, folder: str, entities: list[Entry]) -> Any:
    return runtime.as_variables(_vars_plugin(name).get_vars(runtime.loader(), folder, list(map(_entity, entities))))


def _entity(entry: Entry) -> Any:
    entity = Host(entry["name"]) if "groups" in entry else Group(entry["name"])
    entity.vars = entry["variables"]
    for group in entry.get("groups", []):
        Group(group).add_host(entity)
    return entity
