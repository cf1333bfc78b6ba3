"""Writing files so that a failure leaves the earlier version whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_output_path(path: str | os.PathLike[str]) -> Path:
    """The file that `path` stands for, or an error if none can be written there."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no directory {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a directory.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: the directory {target.parent} is read-only.")
    return target


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only if the block ends without an error."""
    target = check_output_path(path)
    temporary_path = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
