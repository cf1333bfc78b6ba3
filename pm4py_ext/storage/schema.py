"""Declarations of stored records: each field's key and type, validated on reading.

A codec converts a value to the content of a model file and back. Reading raises ValueError for
content of another type. A stored key is part of the file format and never follows a rename:

    TREES = Record(Trees, splits=Array(np.int64, 2), leaves=("leaf_values", Array(np.float32, 3)))
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

_Model = TypeVar("_Model")


class Codec:
    """Base of the codecs. By itself it stores any value that the archive can hold."""

    def to_content(self, value: Any) -> Any:
        return value

    def from_content(self, content: Any) -> Any:
        return content


@dataclass(frozen=True)
class Instance(Codec):
    """A value of the given type or types."""

    types: type | tuple[type, ...]

    def from_content(self, content: Any) -> Any:
        _check_content(isinstance(content, self.types), self, content)
        return content


@dataclass(frozen=True)
class Number(Codec):
    """A number in the closed interval from `low` to `high`, so never NaN."""

    low: float = -math.inf
    high: float = math.inf
    integer: bool = False

    def from_content(self, content: Any) -> Any:
        is_number = type(content) is int or (type(content) is float and not self.integer)
        _check_content(is_number and self.low <= content <= self.high, self, content)
        return content


@dataclass(frozen=True)
class Choice(Codec):
    """One of `values`."""

    values: tuple[Any, ...]

    def from_content(self, content: Any) -> Any:
        _check_content(content in self.values, self, content)
        return self.values[self.values.index(content)]


@dataclass(frozen=True)
class Array(Codec):
    """A NumPy array with `ndim` axes and this dtype, or any of a tuple of dtypes."""

    dtype: type | tuple[type, ...]
    ndim: int = 1
    finite: bool = False

    def from_content(self, content: Any) -> Any:
        dtypes = self.dtype if isinstance(self.dtype, tuple) else (self.dtype,)
        is_valid = (
            isinstance(content, np.ndarray)
            and content.dtype in dtypes
            and content.ndim == self.ndim
            and (not self.finite or np.isfinite(content).all())
        )
        _check_content(is_valid, self, content)
        return content


@dataclass(frozen=True)
class Nullable(Codec):
    """None, or a value of `codec`."""

    codec: Codec

    def to_content(self, value: Any) -> Any:
        return None if value is None else self.codec.to_content(value)

    def from_content(self, content: Any) -> Any:
        return None if content is None else self.codec.from_content(content)


@dataclass(frozen=True)
class TupleOf(Codec):
    """A tuple of any length."""

    item: Codec

    def to_content(self, value: Any) -> Any:
        return tuple(map(self.item.to_content, value))

    def from_content(self, content: Any) -> Any:
        _check_content(isinstance(content, tuple | list), "a sequence", content)
        return tuple(map(self.item.from_content, content))


@dataclass(frozen=True)
class DictOf(Codec):
    """A dict whose keys are labels."""

    item: Codec

    def to_content(self, value: Any) -> Any:
        return {key: self.item.to_content(item) for key, item in value.items()}

    def from_content(self, content: Any) -> Any:
        _check_content(isinstance(content, dict), "a dict", content)
        return {key: self.item.from_content(item) for key, item in content.items()}


class Record(Codec, Generic[_Model]):
    """An object, stored as a dict with exactly the declared keys.

    Each keyword is a stored key. Its value is a codec, or `(attribute, codec)` where the object
    has another name for the field. `build` is called with the attributes as keywords, and
    `validate` with the result, for invariants that span several fields.
    """

    def __init__(
        self,
        build: Callable[..., _Model],
        validate: Callable[[_Model], None] | None = None,
        /,
        **fields: Codec | tuple[str, Codec],
    ) -> None:
        self.build, self.validate = build, validate
        self.fields = {
            key: field if isinstance(field, tuple) else (key, field)
            for key, field in fields.items()
        }

    def to_content(self, value: _Model) -> dict[str, Any]:
        return {
            key: codec.to_content(getattr(value, attribute))
            for key, (attribute, codec) in self.fields.items()
        }

    def from_content(self, content: Any, **arguments: Any) -> _Model:
        """The object. `arguments` are the constructor's arguments that are stored elsewhere."""
        _check_content(isinstance(content, dict), "a record", content)
        _check_content(content.keys() == self.fields.keys(), list(self.fields), list(content))
        for key, (attribute, codec) in self.fields.items():
            try:
                arguments[attribute] = codec.from_content(content[key])
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
        value = self.build(**arguments)
        if self.validate:
            self.validate(value)
        return value


#: An activity, case id, category or column name.
LABEL = Codec()
LABELS = TupleOf(LABEL)
BOOLEAN = Instance(bool)
TEXT = Instance(str)
COUNT = Number(0, integer=True)
PROBABILITY = Number(0, 1)


def check_consistent(condition: object, part: str) -> None:
    """Raise ValueError, naming `part` of the model, unless `condition` is true."""
    if not condition:
        raise ValueError(f"its {part} are inconsistent")


def check_indices(indices: NDArray[np.integer], low: int, high: float, part: str) -> None:
    """Check `low <= index < high` for an array that a compiled kernel follows unchecked."""
    check_consistent(((indices >= low) & (indices < high)).all(), part)


def rename_keys(content: Mapping[str, Any], **new_keys: str) -> dict[str, Any]:
    """A stored record with `old_key="new_key"` applied, for migrations."""
    return {new_keys.get(key, key): value for key, value in content.items()}


def _check_content(is_valid: object, expected: object, content: Any) -> None:
    if not is_valid:
        raise ValueError(f"expected {expected}, got {content!r:.200}")
