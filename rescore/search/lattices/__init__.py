"""Word lattices: reading them, and searching them with a new language model."""

from rescore.search.lattices.reading import FORMATS, is_lattice, read_lattices
from rescore.search.lattices.space import Lattices

__all__ = ["FORMATS", "Lattices", "is_lattice", "read_lattices"]
