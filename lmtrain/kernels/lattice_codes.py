"""What the lattice kernels and their callers agree on. Importing this does not start numba."""

NO_WORD, END = 0, 1
"""The words of a link that says nothing, and of the link that ends every path."""

FULL, DAMAGED = -1, -2
"""What a kernel returns if it needs more room, or if the model gave a NaN."""
