"""Intrinsic dimension and curvature of a network's layers, at every epoch."""

from typing import TYPE_CHECKING

from tsrep.errors import UsageError
from tsrep.utils.lazy import lazy_exports

if TYPE_CHECKING:
    from tsrep.api.comparing import compare
    from tsrep.api.plotting import plot
    from tsrep.api.results import Run
    from tsrep.api.running import load, run
    from tsrep.probing.callback import GeometryCallback
    from tsrep.probing.exporting import activations
    from tsrep.probing.huggingface import TransformersCallback as TransformersCallback
    from tsrep.probing.measurement import measure

# Without TransformersCallback, since `import *` must not need transformers.
__all__ = [
    "GeometryCallback",
    "Run",
    "UsageError",
    "activations",
    "compare",
    "load",
    "measure",
    "plot",
    "run",
]

# Loaded on first use, so that the command line starts without torch.
__getattr__ = lazy_exports(
    __name__,
    {
        "GeometryCallback": "tsrep.probing.callback",
        "Run": "tsrep.api.results",
        "TransformersCallback": "tsrep.probing.huggingface",
        "activations": "tsrep.probing.exporting",
        "compare": "tsrep.api.comparing",
        "load": "tsrep.api.running",
        "measure": "tsrep.probing.measurement",
        "plot": "tsrep.api.plotting",
        "run": "tsrep.api.running",
    },
)
