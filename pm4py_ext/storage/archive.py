"""The container of a model file: a ZIP archive of one JSON document and raw blocks of bytes.

Content is a tree of None, bool, int, float, str, bytes, Marker, Timestamp, Timedelta, list, tuple,
frozenset, dict, numeric NumPy array and DataFrame. Reading builds these and nothing else.
"""

import json
import math
import zipfile
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from pm4py_ext.errors import LimitError, ModelError, ModelFileError
from pm4py_ext.logs.keys import Marker, get_label_sort_key

FORMAT = "pm4py_ext model"
VERSION = 2
_DOCUMENT = "model.json"
_NUMERIC_KINDS = "biuf"


def write_archive(file: BinaryIO, kind: str, content: Any) -> None:
    blocks: list[bytes] = []
    document = {"format": FORMAT, "version": VERSION, "kind": kind}
    text = json.dumps(document | {"content": _pack_value(content, blocks)}, allow_nan=False)
    members = {_DOCUMENT: text.encode()} | {f"blocks/{n}": block for n, block in enumerate(blocks)}
    with zipfile.ZipFile(file, "w") as archive:
        for name, member in members.items():
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_archive(file: BinaryIO, max_bytes: int) -> tuple[str, int, Any]:
    """The kind of model in a file, its format version and its content."""
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max_bytes:
            raise LimitError(
                f"The model file unpacks to {size:,} bytes, more than max_bytes={max_bytes:,}. "
                "Raise max_bytes if you trust it."
            )
        document = json.loads(archive.read(_DOCUMENT))
        if document["format"] != FORMAT or document["version"] < 1:
            raise ValueError("unknown format")
        if document["version"] > VERSION:
            raise ModelFileError(
                f"The model file has format version {document['version']}, and this release reads "
                f"up to version {VERSION}. Upgrade pm4py_ext."
            )
        unread = {name: name for name in archive.namelist()}

        def read_block(number: int) -> bytes:
            # Each block is read once, or a small file could ask for any amount of memory.
            return archive.read(unread.pop(f"blocks/{number}"))

        return document["kind"], document["version"], _unpack_value(document["content"], read_block)


def _pack_value(value: Any, blocks: list[bytes]) -> Any:
    """JSON for a value. What JSON lacks becomes an object whose only key names the type."""

    def pack_all(items: Any) -> list[Any]:
        return [_pack_value(item, blocks) for item in items]

    match value:
        case np.generic() if value.dtype.kind in _NUMERIC_KINDS:
            return _pack_value(value.item(), blocks)
        case float() if not math.isfinite(value):
            return {"float": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return pack_all(value)
        case tuple():
            return {"tuple": pack_all(value)}
        case frozenset():
            return {"set": pack_all(sorted(value, key=get_label_sort_key))}
        case dict():
            return {"dict": [pack_all(pair) for pair in value.items()]}
        case Marker():
            return {"marker": value.name}
        case pd.Timestamp():
            return {"timestamp": value.isoformat()}
        case pd.Timedelta():
            return {"timedelta": value.value}
        case bytes():
            blocks.append(value)
            return {"bytes": len(blocks) - 1}
        case np.ndarray() if value.dtype.kind in _NUMERIC_KINDS:
            return {"array": pack_all([value.dtype.str, list(value.shape), value.tobytes()])}
        case pd.DataFrame() if isinstance(value.index, pd.RangeIndex):
            return {
                "frame": [pack_all([name, str(c.dtype), c.tolist()]) for name, c in value.items()]
            }
    raise ModelError(
        f"A model file cannot hold {value!r}, of type {type(value).__name__}. "
        "Use text or numbers for ids, activities and attribute values."
    )


def _unpack_value(packed: Any, read_block: Callable[[int], bytes]) -> Any:
    if isinstance(packed, list):
        return [_unpack_value(item, read_block) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((tag, body),) = packed.items()
    build = read_block if tag == "bytes" else _BUILDERS[tag]
    return build(_unpack_value(body, read_block))


def _build_array(parts: list[Any]) -> np.ndarray:
    dtype, shape, content = parts
    if np.dtype(dtype).kind not in _NUMERIC_KINDS:
        raise ValueError(f"array of type {dtype}")
    return np.frombuffer(content, dtype).reshape(shape).astype(np.dtype(dtype).newbyteorder("="))


def _build_frame(columns: list[Any]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(values, dtype=dtype) for name, dtype, values in columns})


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": tuple,
    "set": frozenset,
    "dict": dict,
    "marker": lambda name: Marker[name],
    "timestamp": pd.Timestamp,
    "timedelta": pd.Timedelta,
    "array": _build_array,
    "frame": _build_frame,
}
