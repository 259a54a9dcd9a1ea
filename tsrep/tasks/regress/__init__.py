"""Predicting a quantity from a whole series."""

from tsrep.utils.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"RegressTask": "tsrep.tasks.regress.task"})
