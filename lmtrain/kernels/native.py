"""Calling a kernel without starting numba, which takes longer than scoring a test set does.

Numba compiles the kernel once. Its machine code is kept in the user's cache
folder, and later runs load that through llvmlite alone. Such a kernel takes flat arrays and
integers, returns an integer, and neither allocates nor raises.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib
import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np
import platformdirs

from lmtrain.arrays import Array

_ENTRY = "lmtrain_entry"
_INTEGER = "integer"
_LOCK = threading.Lock()

Signature = tuple[str, ...]
"""For each argument, its dtype's character or `_INTEGER`."""


def call(name: str, *arguments: Array | int) -> int:
    """Call the kernel `module.function` of this package. Like any kernel, it releases the GIL."""
    if os.environ.get("NUMBA_BOUNDSCHECK"):  # Checks raise, and only numba can pass that on.
        return int(_kernel(name)(*arguments))
    signature: list[str] = []
    values: list[int] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            assert argument.ndim == 1 and argument.flags.c_contiguous
            signature.append(argument.dtype.char)
            values += [argument.ctypes.data, len(argument)]
        else:
            signature.append(_INTEGER)
            values.append(argument)
    with _LOCK:
        function, _ = _load(name, tuple(signature))
    # Numba's functions write their result and any exception to the first two addresses.
    returned = (ctypes.c_int64 * 2)()
    failed = function(ctypes.byref(returned), ctypes.byref(returned, 8), *values)
    assert not failed, f"{name} raised an exception"
    return int(returned[0])


def _kernel(name: str) -> Any:
    module, function = name.split(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), function)


@functools.cache
def _load(name: str, signature: Signature) -> tuple[Callable[..., int], object]:
    """The function, and the engine that must outlive it."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    path = platformdirs.user_cache_path("lmtrain") / f"{name}-{_fingerprint(signature)}.o"
    try:
        stored = path.read_bytes()
    except OSError:
        stored = b""
    # Running damaged code would be worse than compiling again.
    digest, code = stored[:32], stored[32:]
    if digest != hashlib.sha256(code).digest():
        code = _compile(name, signature)
        _keep(hashlib.sha256(code).digest() + code, path)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    array = [ctypes.c_void_p, ctypes.c_int64]
    types = [each for kind in signature for each in (array[1:] if kind == _INTEGER else array)]
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *types)
    return prototype(engine.get_function_address(_ENTRY)), engine


def _machine() -> Any:
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=3, jit=True
    )


def _fingerprint(signature: Signature) -> str:
    processor = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten()
    digest = hashlib.sha256(repr((signature, processor, llvm.llvm_version_info)).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:24]


def _keep(content: bytes, path: Path) -> None:
    """Without a folder to write to, every run compiles."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as stream:
            stream.write(content)
        os.replace(stream.name, path)


def _compile(name: str, signature: Signature) -> bytes:
    from lmtrain.kernels.jit import standalone

    kinds = [None if kind == _INTEGER else np.dtype(kind) for kind in signature]
    source, symbol = standalone(_kernel(name), kinds)
    module = llvm.parse_assembly(source)
    module.get_function(symbol).name = _ENTRY
    outside = {function.name for function in module.functions if function.is_declaration}
    assert all(each.startswith("llvm.") for each in outside), f"{name} calls {outside}"
    return bytes(_machine().emit_object(module))
