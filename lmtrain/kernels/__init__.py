"""The only home of numba: arrays in, arrays out, no I/O.

Numba's cache misses edits to a helper in another file, so helpers stay beside their callers.
The exceptions are `lookup`'s, which KenLM's format fixes, and those of kernels that go through
`native`, whose cache sees every file here.
Each new argument type compiles a kernel again, so callers keep to the annotated types.
"""
