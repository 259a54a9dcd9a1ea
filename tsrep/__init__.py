"""Intrinsic dimension and curvature of a network's layers, at every epoch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsrep.probing.callback import GeometryCallback
    from tsrep.probing.measurement import measure

__all__ = ["GeometryCallback", "measure"]

# Loaded on first use, so that the command line starts without torch.
_HOMES = {"GeometryCallback": "tsrep.probing.callback", "measure": "tsrep.probing.measurement"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tsrep' has no attribute '{name}'")
    return resolve_name(f"{_HOMES[name]}:{name}")
