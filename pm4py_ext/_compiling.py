"""numba compilation with a disk cache whose failures never abort a call."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., Any])
# numba's annotations know neither all of its options nor that the result acts like the function.
njit: Any = numba.njit


class _BestEffortCache(FunctionCache):
    """Treats an unreadable cache file as a cache miss, and ignores a failed write."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a corrupt file can raise any exception type.
            # Resetting the index lets the recompiled kernel replace the corrupt entry.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # Saving reads the index first, so it fails in the same ways as loading.
        with suppress(Exception):
            super().save_overload(sig, data)


def compile_kernel(**options: Any) -> Callable[[_Function], _Function]:
    """`numba.njit` with these options and a disk cache."""

    def compile_function(function: _Function) -> _Function:
        dispatcher = njit(function, **options)
        # numba raises RuntimeError if no cache directory is writable.
        with suppress(RuntimeError):
            dispatcher._cache = _BestEffortCache(function)
        return dispatcher

    return compile_function
