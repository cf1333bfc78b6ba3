"""pm4py's column names, and the markers that stand beside activities."""

from enum import Enum
from typing import Any, NamedTuple, TypeAlias

CASE_ID_KEY = "case:concept:name"
ACTIVITY_KEY = "concept:name"
TIMESTAMP_KEY = "time:timestamp"
START_TIMESTAMP_KEY = "start_timestamp"
LIFECYCLE_KEY = "lifecycle:transition"
RESOURCE_KEY = "org:resource"
CASE_PREFIX = "case:"

#: A pandas DataFrame, a pm4py EventLog, or a Polars DataFrame or LazyFrame.
Log: TypeAlias = Any
#: An activity or a case id, as the user wrote it: text or an integer.
Label: TypeAlias = Any


class ColumnKeys(NamedTuple):
    """The names of a log's case id, activity and timestamp columns."""

    case_id: str = CASE_ID_KEY
    activity: str = ACTIVITY_KEY
    timestamp: str = TIMESTAMP_KEY


DEFAULT_KEYS = ColumnKeys()


class Marker(Enum):
    """Stands where an activity could, and equals no activity."""

    START = "start"
    END = "end"
    EOS = "end of sequence"

    def __repr__(self) -> str:
        return f"<{self.name}>"

    __str__ = __repr__

    # Markers sort after activities, so that pandas can sort and group columns that hold both.
    def __lt__(self, other: object) -> bool:
        return isinstance(other, Marker) and self.name < other.name

    def __gt__(self, other: object) -> bool:
        return not isinstance(other, Marker) or self.name > other.name


START = Marker.START
END = Marker.END
EOS = Marker.EOS


def get_label_sort_key(label: Label) -> tuple[int, Any]:
    """A sort key for labels of mixed types: numbers, then text, then anything else."""
    if isinstance(label, int | float):
        return 0, label
    return (1, label) if isinstance(label, str) else (2, repr(label))
