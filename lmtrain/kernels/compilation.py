"""Whether this process has compiled a kernel. Asking does not start numba."""

import sys


def has_compiled() -> bool:
    """True from the moment that a kernel is first missing from the cache."""
    modules = [each for name, each in list(sys.modules.items()) if name.startswith(__package__)]
    members = (member for module in modules for member in list(vars(module).values()))
    return any(each.stats.cache_misses for each in members if hasattr(type(each), "stats"))
