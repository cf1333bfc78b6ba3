"""Models to and from one file.

Each kind of model has a module here with `to_content(model)`, `from_content(content)` and
`MIGRATIONS`, which maps a format version to the function that upgrades its content by one version.
The modules spell out every stored key, so renaming an attribute does not change the format.
archive.py lists the types that content may hold. `from_content` may raise any exception for
inconsistent content, and must validate every array that a compiled kernel uses as indices.
"""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from pm4py_ext._files import write_atomically
from pm4py_ext._options import check_count
from pm4py_ext.errors import LimitError, ModelError, ModelFileError
from pm4py_ext.storage.archive import VERSION, read_archive, write_archive

# Class names and modules, so that storing one kind does not import the libraries of the others.
_KINDS = {
    "DecisionNet": "decision_net",
    "SuffixPredictor": "suffix_predictor",
    "TimePredictor": "time_predictor",
    "PosetModel": "poset_model",
}


def write_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a decision net, predictor or poset model as one file.

    The file holds data only. If writing fails, an earlier file at `path` stays whole.

    Parameters
    ----------
    model : DecisionNet, SuffixPredictor, TimePredictor or PosetModel
        The model.
    path : str or path
        Where to write it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pm4py_ext as px
    >>> model = px.poset_model({"a;(b*c)": 1})
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     px.write_model(model, pathlib.Path(directory, "clinic.model"))
    ...     px.block_chart_distance(model, px.read_model(pathlib.Path(directory, "clinic.model")))
    0.0
    """
    kind = _KINDS.get(type(model).__name__)
    if kind is None:
        raise ModelError(
            f"write_model takes a {', '.join(_KINDS)} and then a path; got {type(model).__name__}."
        )
    with write_atomically(path) as file:
        write_archive(file, kind, _import_converter(kind).to_content(model))


def read_model(path: str | os.PathLike[str], *, max_bytes: int = 2**31) -> Any:
    """Open a file that `write_model` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The file.
    max_bytes : int
        The most that the file may unpack to.

    Returns
    -------
    DecisionNet, SuffixPredictor, TimePredictor or PosetModel
        The model that was saved.

    Raises
    ------
    ModelFileError
        If the file is absent, damaged, not a model file, or from a later release.
    """
    max_bytes = check_count("max_bytes", max_bytes)
    try:
        with Path(path).expanduser().open("rb") as file:
            kind, version, content = read_archive(file, max_bytes)
        converter = _import_converter(kind)
        for source_version in range(version, VERSION):
            if migrate := converter.MIGRATIONS.get(source_version):
                content = migrate(content)
        return converter.from_content(content)
    except (ModelFileError, LimitError, ImportError):
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelFileError(f"Cannot open {path}: {error.strerror}.") from None
    except Exception as error:
        # Damage can surface in any layer, from the ZIP directory to a model's own checks.
        raise ModelFileError(
            f"{path} is damaged or is not a model file ({type(error).__name__}: {error}). "
            "Restore it from a copy, or write the model again."
        ) from error


def _import_converter(kind: str) -> Any:
    if kind not in _KINDS.values():
        raise ValueError(f"unknown kind of model {kind!r}")
    return import_module(f"pm4py_ext.storage.{kind}")
