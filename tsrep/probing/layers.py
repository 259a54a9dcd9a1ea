"""Chooses a model's layers, by name or by its structure."""

import re
from collections.abc import Iterator, Sequence

from torch import nn
from torch.jit import ScriptModule

from tsrep.errors import UsageError, unknown

INPUT = "input"
"""The layer that stands for the model's input, unless one of its modules has that name."""

_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
# In a plain stack these start a block, which then runs on through norms and activations.
_MAPS = (nn.Linear, nn.modules.conv._ConvNd, nn.RNNBase, nn.Embedding)


def select_layers(model: nn.Module, patterns: Sequence[str] | None) -> dict[str, nn.Module]:
    """Returns the modules that match the patterns, or else the model's `probes` or its blocks.

    In a pattern, `*` matches within one dotted part of a name. The input is no module, so it is
    left out here: see `names_input`.
    """
    modules = {
        plain: module
        for name, module in model.named_modules()
        if _callable(module) and (plain := _plain(name))
    }
    wanted = getattr(model, "probes", None) if patterns is None else patterns
    if not wanted:
        blocks = set(_blocks(uncompiled(model)))
        if not blocks or patterns is not None:
            raise UsageError(f"Say which layers to measure.\nValid choices: {', '.join(modules)}")
        return {name: module for name, module in modules.items() if module in blocks}

    selected: dict[str, nn.Module] = {}
    for pattern in [wanted] if isinstance(wanted, str) else wanted:
        expression = re.compile("[^.]*".join(map(re.escape, _plain(pattern).split("*"))))
        matches = {name: module for name, module in modules.items() if expression.fullmatch(name)}
        if not matches and pattern != INPUT:
            raise unknown("layer", pattern, [*modules, INPUT])
        selected |= matches
    return selected


def names_input(model: nn.Module, patterns: Sequence[str] | None) -> bool:
    """Returns whether the patterns, or else the model's `probes`, ask for the model's input."""
    wanted = getattr(model, "probes", ()) if patterns is None else patterns
    is_named = INPUT in ([wanted] if isinstance(wanted, str) else wanted or ())
    return is_named and not select_layers(model, [INPUT])


def are_named(model: nn.Module, patterns: Sequence[str] | None) -> bool:
    """Returns whether the user or the model has named the layers, so that none may be left out."""
    return patterns is not None or bool(getattr(model, "probes", None))


def _blocks(module: nn.Module) -> Iterator[nn.Module]:
    """Yields the entries of the outermost stacks, and the layers with weights beside them."""
    children = list(map(uncompiled, module.children()))
    learned = list(filter(_has_weights, children))
    # A list of one kind of module is depth, even if each keeps its own parts in a list.
    repeats = isinstance(module, nn.ModuleList) and len(set(map(type, learned))) == 1
    for child in learned:
        is_entry = isinstance(module, _CONTAINERS) and _callable(child)
        wraps = len(learned) == 1 and any(map(_has_weights, child.children()))
        if isinstance(module, nn.Sequential) and isinstance(child, _MAPS):
            yield _end_of_block(children[children.index(child) :])
        elif isinstance(module, nn.Sequential) and not list(child.children()):
            continue  # a norm, within the block before it
        elif is_entry and (repeats or not _holds_stack(child)):
            yield child
        elif wraps or _holds_stack(child) or isinstance(child, _CONTAINERS):
            yield from _blocks(child)
        elif _callable(child):
            yield child


def _end_of_block(stack: list[nn.Module]) -> nn.Module:
    """Returns the last of the norms and activations that follow the stack's first module."""
    end = stack[0]
    for module in stack[1:]:
        kind = type(module).__module__
        if not kind.endswith(("activation", "norm", "normalization", "dropout")):
            break
        if not kind.endswith("dropout"):
            end = module
    return end


def _holds_stack(module: nn.Module) -> bool:
    """Returns whether a module contains a stack of blocks.

    A ModuleList marks depth. A Sequential inside a block is usually just its feed-forward.
    """
    return any(
        isinstance(inner, nn.ModuleList)
        or (isinstance(inner, nn.Sequential) and sum(bool(list(c.children())) for c in inner) > 1)
        for inner in module.modules()
    )


def _has_weights(module: nn.Module) -> bool:
    return next(module.parameters(), None) is not None


def _callable(module: nn.Module) -> bool:
    """Returns False for containers such as ModuleList, which are never called for an output."""
    return type(module).forward is not nn.Module.forward


def uncompiled(module: nn.Module) -> nn.Module:
    """Returns the module within torch.compile's wrapper, or the module itself."""
    return getattr(module, "_orig_mod", module)


def _plain(name: str) -> str:
    """Removes the wrappers of torch.compile from a module's name."""
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


def hookable(model: nn.Module) -> Iterator[nn.Module]:
    """Yields every module except TorchScript's, which take no hooks."""
    return (each for each in model.modules() if not isinstance(each, ScriptModule))
