"""What the tests know of the kernels. Each module here is one family, and may hold these names.

INSTANCES  by file, every instance that the backend can ask for
CHECKS     by file, the checks that must catch its mutations
BOUNDS     more mutations: a file, a text and its change
HARMLESS   mutations that no result can show, and why
PLANTED    faults of other kinds: a file, a text, its change and its check
PLANNED    the same in the launch plan
"""

import importlib
import pkgutil

_FAMILIES = [
    importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
]


def _gathered(name):
    return {key: value for each in _FAMILIES for key, value in getattr(each, name, {}).items()}


INSTANCES, CHECKS, HARMLESS, PLANTED, PLANNED = map(
    _gathered, ["INSTANCES", "CHECKS", "HARMLESS", "PLANTED", "PLANNED"]
)
BOUNDS = [bound for each in _FAMILIES for bound in getattr(each, "BOUNDS", [])]
