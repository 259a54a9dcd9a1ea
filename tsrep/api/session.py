"""Lets tsrep work inside someone else's process, such as a notebook, and leave it as it was."""

import json
import os
import random
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from os import PathLike, fspath
from typing import Any
from unittest.mock import patch

from rich.console import Console

from tsrep.errors import UsageError
from tsrep.utils.dotted import dotted
from tsrep.utils.interrupts import Interrupted, interruptible


def new_console(*, stderr: bool = False, quiet: bool = False) -> Console:
    """Returns a console that prints paths and names as text, and never reads them as markup."""
    return Console(
        stderr=stderr,
        quiet=quiet,
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
        force_jupyter=False,  # where each line would become an output of its own
    )


def as_typed(settings: Mapping[str, Any] | None) -> dict[str, str]:
    """Returns dotted or nested settings as they would be typed on the command line."""
    if not isinstance(settings, Mapping | None):
        raise UsageError("Give settings as a dict, such as {'seed': 1}, and a DataFrame as data=.")

    def text(value: Any) -> str:
        if isinstance(value, type):
            return f"{value.__module__}:{value.__qualname__}"
        if isinstance(value, str | PathLike):
            return fspath(value)
        return json.dumps(value, ensure_ascii=False, default=plain)

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else text(str(value))

    return {key: text(value) for key, value in dotted(settings or {}, keep_empty=True)}


@contextmanager
def guest() -> Iterator[None]:
    """Restores the random states, torch's switches, the environment and `sys`'s hooks and path.

    Within it, Ctrl-C raises KeyboardInterrupt, and does not make Lightning exit.
    """
    import numpy as np  # not above, so that a mistake in the settings is refused without them
    import torch

    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
        undo.enter_context(torch.random.fork_rng(list(gpus)))
        undo.callback(
            torch.use_deterministic_algorithms,
            torch.are_deterministic_algorithms_enabled(),
            warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
        )
        undo.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        undo.enter_context(patch.dict(os.environ))
        undo.callback(setattr, sys, "path", list(sys.path))
        for hook in ("excepthook", "exit"):  # W&B replaces these
            undo.callback(setattr, sys, hook, getattr(sys, hook))
        try:
            with interruptible(signal.SIGINT):
                yield
        except Interrupted as interrupted:
            if interrupted.args[0] != signal.SIGINT:
                raise
            raise KeyboardInterrupt(*getattr(interrupted, "__notes__", [])) from None
