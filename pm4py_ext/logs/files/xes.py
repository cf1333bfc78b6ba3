"""XES files (IEEE 1849), read in one streaming pass."""

import codecs
import re
import warnings
from collections import defaultdict
from contextlib import suppress
from datetime import tzinfo
from typing import Any, BinaryIO
from xml.parsers import expat

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pm4py_ext.errors import LogError
from pm4py_ext.logs.files.values import convert_arrow_column
from pm4py_ext.logs.keys import CASE_ID_KEY, CASE_PREFIX
from pm4py_ext.logs.timestamps import as_datetimes

_BATCH_SIZE = 2**23
_DECLARED_ENCODING = re.compile(rb"""(?:\xef\xbb\xbf)?<\?xml[^>]*encoding=["']([\w.-]+)""")
_ARROW_TYPES = {"int": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}


class _Attributes:
    """The attributes of all events, or of all traces, by key."""

    def __init__(self) -> None:
        self.count = 0
        #: For each key, a flat list of (row, XML tag, value), kept flat because it is hot.
        self.recent: defaultdict[str, list[Any]] = defaultdict(list)
        self.batches: defaultdict[str, list[Any]] = defaultdict(list)

    def flush_values(self) -> None:
        """Move recent values out of Python objects, which take several times the memory."""
        for key, flat in self.recent.items():
            text = pa.array(flat[2::3], pa.large_string())
            self.batches[key].append((np.array(flat[::3]), set(flat[1::3]), text))
        self.recent.clear()

    def build_columns(self, timezone: tzinfo, prefix: str = "") -> dict[str, pd.Series]:
        self.flush_values()
        return {prefix + key: self._build_column(key, timezone) for key in self.batches}

    def _build_column(self, key: str, timezone: tzinfo) -> pd.Series:
        row_batches, tag_sets, text_batches = zip(*self.batches[key], strict=True)
        rows, text = np.concatenate(row_batches), pa.chunked_array(text_batches)
        types = {tag.rpartition(":")[2] for tags in tag_sets for tag in tags}
        if (rows[1:] == rows[:-1]).any() and "/" in key:
            return text.to_pandas().groupby(rows).agg("; ".join).reindex(range(self.count))
        positions = np.full(self.count, -1)
        positions[rows] = np.arange(len(rows))
        values = text.take(pa.array(positions, mask=positions < 0))
        # Values that do not fit their declared type stay text, so that none is changed or lost.
        with suppress(pa.ArrowInvalid, LogError):
            if types == {"date"}:
                return as_datetimes(values.to_pandas(), key, timezone=timezone)
            if types in ({"int"}, {"boolean"}, {"float"}, {"int", "float"}):
                unsigned = pc.ascii_ltrim(pc.ascii_trim_whitespace(values), "+")
                values = unsigned.cast(_ARROW_TYPES[min(types)])
        return convert_arrow_column(values)


def read_xes(file: BinaryIO, timezone: tzinfo, encoding: str | None) -> pd.DataFrame:
    """A row for each event, with the attributes of its trace as `case:` columns."""
    events, traces, trace_of_event = _parse_xml(file, encoding)
    per_trace = traces.build_columns(timezone, CASE_PREFIX)
    if traces.count:
        numbers = pd.Series(np.arange(1, traces.count + 1)).astype(str)
        per_trace[CASE_ID_KEY] = _rename_duplicate_ids(per_trace.get(CASE_ID_KEY, numbers))
    if empty := traces.count - np.count_nonzero(np.bincount(trace_of_event + 1)[1:]):
        warnings.warn(f"{empty} trace(s) without events have no row in the log.", stacklevel=4)
    columns = events.build_columns(timezone)
    for name, column in per_trace.items():
        columns[name] = column.reindex(trace_of_event).reset_index(drop=True)
    return pd.DataFrame(columns, copy=False).set_axis(pd.RangeIndex(1, events.count + 1))


def _rename_duplicate_ids(ids: pd.Series) -> pd.Series:
    """Two traces are two cases, even where the file gives them one name."""
    repeated = ids.duplicated() & ids.notna()
    if not repeated.any():
        return ids
    ids = ids.astype("string")
    renamed = ids + " (trace " + (ids.index + 1).astype(str) + ")"
    count, example = repeated.sum(), renamed[repeated].iloc[0]
    warnings.warn(f"{count} repeated case id(s) were renamed, as in {example!r}.", stacklevel=5)
    return ids.mask(repeated, renamed)


def _parse_xml(file: BinaryIO, encoding: str | None) -> tuple[_Attributes, _Attributes, np.ndarray]:
    events, traces = _Attributes(), _Attributes()
    trace_of_event: list[int] = []
    event_values = events.recent
    # For each open element: `events`, `traces`, the key of an attribute, or None for the rest.
    open_elements: list[Any] = [None]
    enter, leave = open_elements.append, open_elements.pop
    event = -1

    def enter_element(tag: str, xml: dict[str, str]) -> None:
        if open_elements[-1] is events and "value" in xml:
            key = xml["key"]
            event_values[key] += event, tag, xml["value"]
            enter(key)
        else:
            enter(classify_element(tag.rpartition(":")[2], xml))

    def classify_element(tag: str, xml: dict[str, str]) -> Any:
        nonlocal event
        depth, parent = len(open_elements), open_elements[-1]
        if depth == 1 and tag != "log":
            raise LogError(f"The file is not XES: it starts with <{tag}>, not <log>.")
        if tag == "trace" and depth == 2:
            traces.count += 1
            return traces
        if tag == "event" and (depth == 2 or parent is traces):
            trace_of_event.append(traces.count - 1 if parent is traces else -1)
            event, events.count = events.count, events.count + 1
            return events
        # Attributes of the log, and the placeholders under <global>, describe no event.
        holder = events if events in open_elements else traces if traces in open_elements else None
        if holder is None:
            return None
        if "key" not in xml:
            return parent
        key = xml["key"] if parent is holder else f"{parent}/{xml['key']}"
        if "value" in xml:
            holder.recent[key] += holder.count - 1, tag, xml["value"]
        return key

    # expat decodes only UTF-8, UTF-16 and single-byte encodings, under their official names.
    declared = _DECLARED_ENCODING.match(file.read(200))
    encoding = encoding or (declared[1].decode() if declared else None)
    file.seek(0)
    parser = expat.ParserCreate()
    parser.StartElementHandler = enter_element
    parser.EndElementHandler = lambda _: leave()
    try:
        source = codecs.getreader(encoding)(file) if encoding else file
        while batch := source.read(_BATCH_SIZE):
            parser.Parse(batch)
            events.flush_values()
            traces.flush_values()
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise LogError(f"The XES file is cut short or damaged ({error}). Re-export it.") from None
    except KeyError:
        raise LogError(f"The attribute on line {parser.CurrentLineNumber} has no key.") from None
    except (UnicodeError, LookupError) as error:
        raise LogError(f"The XES file is not {encoding} text ({error}). Pass encoding.") from None
    return events, traces, np.array(trace_of_event, dtype=np.int64)
