"""The options that select a log's attributes."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from pm4py_ext.errors import OptionError


@dataclass(frozen=True)
class FeatureOptions:
    """`attributes`, `exclude`, `categorical` and `include`, as tuples of column names."""

    attributes: tuple[Hashable, ...] | None = None
    exclude: tuple[Hashable, ...] = ()
    categorical: tuple[Hashable, ...] = ()
    include: tuple[Hashable, ...] = ()


def build_feature_options(
    attributes: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    categorical: Iterable[Hashable] = (),
    include: Iterable[Hashable] = (),
) -> FeatureOptions:
    """Validate the types of the four options. A string is one column name."""
    return FeatureOptions(
        None if attributes is None else _list_names("attributes", attributes),
        _list_names("exclude", exclude),
        _list_names("categorical", categorical),
        _list_names("include", include),
    )


def _list_names(option: str, names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    if isinstance(names, Iterable):
        listed = (names,) if isinstance(names, str) else tuple(names)
        if all(isinstance(name, Hashable) for name in listed):
            return listed
    raise OptionError(f"{option} must be a list of column names; got {names!r}.")
