"""Values as they cross to Quorate and back. `../wire.rs` is the other half."""

import datetime
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import runtime, unreadable

TAG = "\0"


class Tagged:
    """Crosses as this kind and payload."""

    def __init__(self, kind: str, payload: Any) -> None:
        self._kind, self._payload = kind, payload


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


DECODERS: dict[str, Callable[[Any], Any]] = {
    "int": int,
    "float": float,
    "bytes": to_bytes,
    "tuple": tuple,
    "set": set,
    "pairs": dict,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "timedelta": lambda micros: datetime.timedelta(microseconds=micros),
    "template": runtime.template,
    "vaulted": runtime.vaulted,
    "undefined": runtime.undefined,
    "omit": runtime.omit,
    "unreadable": unreadable.Unreadable,
    "guarded": unreadable.guarded,
}


def loads(line: bytes) -> Any:
    return json.loads(to_text(line), object_hook=_decode)


def _decode(entries: dict[str, Any]) -> Any:
    if TAG not in entries:
        return entries if runtime.HAS_TAGS else runtime.as_data(entries)
    kind, payload = entries[TAG]
    return DECODERS[kind](payload)


def dumps(message: dict[str, Any]) -> bytes:
    return to_bytes(json.dumps(_encode(message), ensure_ascii=False) + "\n")


def _tagged(kind: str, payload: Any) -> dict[str, Any]:
    return {TAG: [kind, payload]}


def _encode(value: Any) -> Any:
    if value is None or type(value) in (str, bool):
        return _tagged("omit", None) if value == runtime.OLD_OMIT else value
    if isinstance(value, _Encoded):
        return value.value
    if isinstance(value, Tagged):
        return _tagged(value._kind, _encode(value._payload))
    if isinstance(value, unreadable.Unreadable):
        return _tagged("unreadable", value._undefined_message)
    value = unreadable.unguarded(value)
    if special := runtime.special(value):
        return _tagged(*special)
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else _tagged("int", str(value))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else _tagged("float", str(value))
    if isinstance(value, bytes | bytearray):
        return _tagged("bytes", to_text(bytes(value)))
    if isinstance(value, datetime.date):
        return _tagged("datetime" if isinstance(value, datetime.datetime) else "date", value.isoformat())
    if isinstance(value, datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return _tagged("timedelta", value // datetime.timedelta(microseconds=1))
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        pairs = [(_encode(key), _encode(item)) for key, item in value.items()]
        return dict(pairs) if all(isinstance(key, str) and key != TAG for key, _ in pairs) else _tagged("pairs", pairs)
    if isinstance(value, Iterable):
        items = [_encode(item) for item in value]
        if isinstance(value, set | frozenset):
            return _tagged("set", items)
        return _tagged("tuple", items) if isinstance(value, tuple) else items
    return _tagged("object", [type(value).__name__, str(value)])


class _Encoded:
    def __init__(self, value: Any) -> None:
        self.value = value


def settled(value: Any) -> object:
    """Encodes now what may not be readable later."""
    return _Encoded(_encode(value))
