"""Finds modules with Ansible's loaders, and has Ansible gather what each one imports."""

import base64
import hashlib
import io
import re
import tempfile
import zipfile
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.executor.module_common import modify_module
from ansible.plugins.loader import action_loader, module_loader
from ansible.template import Templar

from . import runtime


def find(name: str, collections: list[str]) -> dict[str, Any]:
    searched = collections or None
    module = module_loader.find_plugin_with_context(name, collection_list=searched)
    action = action_loader.find_plugin_with_context(module.action_plugin or name, collection_list=searched)
    found = module if module.resolved else action
    return {
        "name": found.resolved_fqcn if found.resolved else (module.redirect_list or [name])[-1],
        "path": module.plugin_resolved_path if module.resolved else None,
        "action": (module.action_plugin or name) if action.resolved else None,
    }


def runs_once(name: str, collections: list[str]) -> bool:
    kind = action_loader.get(name, class_only=True, collection_list=collections or None)
    return bool(getattr(kind, "BYPASS_HOST_LOOP", False))


def bundle(name: str, path: str) -> dict[str, str]:
    """The archive inside the program that Ansible would send. That program is the same for every call but for its
    arguments, and its form has outlasted the private functions that make it."""
    usual_folder = constants.DEFAULT_LOCAL_TMP
    with tempfile.TemporaryDirectory() as folder:
        # Ansible caches there by the module's name alone, and two playbooks may each have a module of one name.
        constants.DEFAULT_LOCAL_TMP = folder
        try:
            built = modify_module(
                module_name=name,
                module_path=path,
                module_args={},
                templar=Templar(loader=runtime.loader()),
                task_vars={"ansible_playbook_python": "python"},
                module_compression="ZIP_DEFLATED",
                remote_is_local=True,
            )
        finally:
            constants.DEFAULT_LOCAL_TMP = usual_folder
    program = (built.b_module_data if runtime.HAS_TAGS else built[0]).decode()
    archive = re.search(r"UEsDB[A-Za-z0-9+/=]+", program)
    module = re.search(r"(?:mod_name|module_fqn)='([^']+)'", program)
    if not archive or not module:
        raise AnsibleError(f"this version of ansible-core packs {name} in a way that Quorate does not know")
    profile = built.serialization_profile if runtime.HAS_TAGS else "legacy"
    return {"checksum": checksum(archive[0]), "archive": archive[0], "module": module[1], "profile": profile}


def checksum(archive: str) -> str:
    """Of names and contents only, since the archive also holds the time."""
    digest = hashlib.sha256()
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(archive))) as files:
        for name in sorted(set(files.namelist())):
            digest.update(name.encode() + b"\0" + hashlib.sha256(files.read(name)).digest())
    return digest.hexdigest()
