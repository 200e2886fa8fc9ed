"""Sets Ansible up, and hides how its versions differ.

From 2.19 on, text is a template only if it is tagged as one. Before, all text is, unless it is marked unsafe.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import ansible.template
from ansible import context, errors
from ansible.parsing import vault
from ansible.parsing.dataloader import DataLoader
from ansible.plugins import loader as plugin_loader
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.context_objects import CLIArgs
from ansible.utils.display import Display
from jinja2 import Undefined, UndefinedError

HAS_TAGS = hasattr(ansible.template, "trust_as_template")
OLD_OMIT = "__omit_place_holder__quorate"

if HAS_TAGS:
    from ansible._internal._templating._jinja_common import UndefinedMarker
    from ansible._internal._templating._utils import Omit
else:
    from ansible.parsing.yaml.objects import AnsibleUnicode, AnsibleVaultEncryptedUnicode
    from ansible.utils.unsafe_proxy import AnsibleUnsafe, AnsibleUnsafeText


class _OldTemplate(str):
    """Stands in for the tag."""


def load() -> None:
    """What every worker needs, done before the first is forked."""
    plugin_loader.init_plugin_loader()
    importlib.import_module("ansible.plugins.lookup")
    importlib.import_module(f"{__package__}.variables")
    _conceal_what_is_decrypted()


def _conceal_what_is_decrypted() -> None:
    """Inline values, files and the `unvault` filter all pass through this one method."""
    from . import link

    decrypt = vault.VaultLib.decrypt_and_get_vault_id

    def decrypt_and_conceal(*arguments: Any, **options: Any) -> Any:
        opened = decrypt(*arguments, **options)
        link.conceal(opened[0])
        return opened

    vault.VaultLib.decrypt_and_get_vault_id = decrypt_and_conceal


@functools.cache
def loader() -> Any:
    return DataLoader()


def prepare(folders: list[dict[str, Any]], secrets: list[list[str]], flags: dict[str, Any]) -> None:
    from . import link, wire

    context.CLIARGS = CLIArgs(flags)
    Display().verbosity = flags["verbosity"]
    Display().warning = link.warn
    known = [(label, vault.VaultSecret(wire.to_bytes(password))) for label, password in secrets]
    loader().set_vault_secrets(known)
    if HAS_TAGS:
        vault.VaultSecretsContext.initialize(vault.VaultSecretsContext(known))
    playbooks = [str(folder["path"]) for folder in folders if folder["is_playbook"]]
    if playbooks:
        AnsibleCollectionConfig.playbook_paths = playbooks
        loader().set_basedir(playbooks[0])
    for folder in folders:
        plugin_loader.add_all_plugin_dirs(str(folder["path"]))


def has_jinja(text: str) -> bool:
    return any(marker in text for marker in ("{{", "{%", "{#"))


def template(text: str) -> Any:
    return ansible.template.trust_as_template(text) if HAS_TAGS else _OldTemplate(text)


def vaulted(ciphertext: str) -> Any:
    if HAS_TAGS:
        return vault.EncryptedString(ciphertext=ciphertext)
    value = AnsibleVaultEncryptedUnicode(ciphertext)
    value.vault = loader()._vault
    return value


def undefined(reason: str) -> Any:
    if HAS_TAGS:
        return UndefinedMarker(hint=reason, _no_template_source=True)
    return ansible.template.AnsibleUndefined(hint=reason)


def omit(_: None) -> Any:
    return Omit if HAS_TAGS else OLD_OMIT


def is_undefined_error(error: BaseException) -> bool:
    return isinstance(error, UndefinedError)


def special(value: Any) -> tuple[str, Any] | None:
    """The kind and payload of one of Ansible's own types."""
    if isinstance(value, Undefined):
        return "undefined", value._undefined_message
    if not HAS_TAGS:
        if isinstance(value, AnsibleVaultEncryptedUnicode):
            return "vaulted", value._ciphertext.decode()
        return ("template", str(value)) if isinstance(value, _OldTemplate) else None
    if value is Omit:
        return "omit", None
    if isinstance(value, vault.EncryptedString):
        return "vaulted", vault.VaultHelper.get_ciphertext(value, with_tags=False)
    if isinstance(value, str) and has_jinja(value) and ansible.template.is_trusted_as_template(value):
        return "template", value
    return None


def as_data(value: Any) -> Any:
    """Before 2.19: keeps the text in one level of what Quorate sent from being rendered."""
    if type(value) is str:
        return AnsibleUnsafeText(value) if has_jinja(value) else value
    if type(value) is list:
        return [item if type(item) is dict else as_data(item) for item in value]
    if type(value) is dict:
        return {key: item if type(item) is dict else as_data(item) for key, item in value.items()}
    return value


def with_templates(value: Any) -> Any:
    """For rendering: marks the text that this version of Ansible would render."""
    return value if HAS_TAGS else _marked(value, lambda text: not isinstance(text, AnsibleUnsafe))


def as_variables(value: Any, trusts_all: bool = False) -> Any:
    """For keeping: before 2.19, only what was loaded from YAML counts as the user's, and not what a service said."""
    if trusts_all:
        return _marked(value, lambda _: True)
    return value if HAS_TAGS else _marked(value, lambda text: isinstance(text, AnsibleUnicode))


def _marked(value: Any, is_trusted: Callable[[str], bool]) -> Any:
    if isinstance(value, str):
        return template(value) if has_jinja(value) and is_trusted(value) else value
    if isinstance(value, list | tuple):
        return [_marked(item, is_trusted) for item in value]
    if isinstance(value, dict):
        return {key: _marked(item, is_trusted) for key, item in value.items()}
    return value


def trusted(expression: str) -> str:
    """The expression, unless it came from a host or another plugin."""
    is_data = (
        not ansible.template.is_trusted_as_template(expression) if HAS_TAGS else isinstance(expression, AnsibleUnsafe)
    )
    if is_data:
        raise errors.AnsibleError("this expression is data, and so it is not evaluated")
    return expression
