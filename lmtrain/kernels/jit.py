"""The decorators that compile kernels."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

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
    options: dict[str, Any] = {"forceinline": True, "_nrt": False}
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


@intrinsic
def _array_at(typing_context: Any, pointer: Any, length: Any) -> Any:
    """`numba.carray` needs reference counting, and so numba's runtime. This does not."""
    kind = numba.types.Array(pointer.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        size = context.get_constant(numba.intp, pointer.dtype.bitwidth // 8)
        populate_array(array, arguments[0], [arguments[1]], [size], size, meminfo=None)
        return array._getvalue()

    return kind(pointer, length), generate


def standalone(function: Any, dtypes: Sequence[np.dtype | None]) -> tuple[str, str]:
    """A kernel as LLVM source that needs nothing of numba's, and its name there.

    Each argument with a dtype becomes an address and a length. The others are integers.
    """
    parameters, arguments = [], []
    types: list[Any] = []
    for i, dtype in enumerate(dtypes):
        if dtype is not None:
            parameters.append(f"p{i}")
            types.append(numba.types.CPointer(numba.from_dtype(dtype)))
        parameters.append(f"n{i}")
        types.append(numba.int64)
        arguments.append(f"n{i}" if dtype is None else f"array_at(p{i}, n{i})")
    # The number of arguments varies, so the wrapper has to be spelled out.
    names = {"array_at": _array_at, "inner": helper(function.py_func)}
    wrapper = helper(eval(f"lambda {', '.join(parameters)}: inner({', '.join(arguments)})", names))
    wrapper.compile(numba.int64(*types))
    return wrapper.inspect_llvm(tuple(types)), wrapper.overloads[tuple(types)].fndesc.mangled_name


class _CompileNotice(event.Listener):
    announced = False

    def on_start(self, compilation: Any) -> None:
        ours = str(compilation.data["dispatcher"].py_func.__module__).startswith(__package__)
        if ours and not self.announced:
            self.announced = True
            logging.getLogger("lmtrain").info(
                "compiling for this machine; later runs reuse the result"
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
