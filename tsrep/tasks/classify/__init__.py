"""Classifying whole series."""

from tsrep.utils.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"ClassifyTask": "tsrep.tasks.classify.task"})
