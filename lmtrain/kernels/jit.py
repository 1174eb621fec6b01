"""The decorators that compile kernels."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: F) -> F:
    """A kernel whose floating-point sums may be reordered, so that they vectorise."""
    options = {"reassoc", "contract", "nsz"}
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=options)
    return cast(F, jit(function))


def helper(function: F) -> F:
    """A function that only kernels call. Without reference counting it must not allocate."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


class _CompileNotice(event.Listener):
    announced = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith(__package__)
        if ours and not self.announced:
            self.announced = True
            logging.getLogger("lmtrain").info(
                "compiling for this machine; later runs reuse the result"
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
