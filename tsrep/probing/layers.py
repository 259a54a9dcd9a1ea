"""Chooses a model's layers by name."""

import re
from collections.abc import Sequence

from torch import nn

from tsrep.errors import UsageError, unknown


def select_layers(model: nn.Module, patterns: Sequence[str] | None) -> dict[str, nn.Module]:
    """The modules that match, or else those that the model lists in `probes`.

    In a pattern, `*` matches within one dotted part of a name.
    """
    # Containers such as ModuleList are never called, so they have no output.
    modules = {
        name: module
        for name, module in model.named_modules()
        if name and type(module).forward is not nn.Module.forward
    }
    wanted = getattr(model, "probes", None) if patterns is None else patterns
    if not wanted:
        raise UsageError(f"Say which layers to measure.\nValid choices: {', '.join(modules)}")

    selected: dict[str, nn.Module] = {}
    for pattern in [wanted] if isinstance(wanted, str) else wanted:
        expression = re.compile("[^.]*".join(map(re.escape, pattern.split("*"))))
        matches = {name: module for name, module in modules.items() if expression.fullmatch(name)}
        if not matches:
            raise unknown("layer", pattern, modules)
        selected |= matches
    return selected
