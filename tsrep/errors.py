"""The errors that the user can fix: mistakes, and what the machine lacks."""

import errno
from collections.abc import Collection, Iterable
from difflib import get_close_matches

_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM)


class UsageError(ValueError):
    """A mistake in settings or data. The command line shows it without a traceback."""


class DivergedWarning(UserWarning):
    """A run has ended because its loss or its scores were no longer finite."""


def lack_behind(error: Exception) -> str | None:
    """Returns a message if the error comes from a lack of disk space, memory or permission.

    Any other error, which may be a fault in the code, gives None.
    """
    if isinstance(error, OSError) and error.errno in _OF_THE_DISK:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    text = str(error).partition("\n")[0]
    # On a CPU, torch has no class for it.
    if isinstance(error, MemoryError) or "can't allocate memory" in text or "out of memory" in text:
        return f"Out of memory. Lower data.batch_size, the model's size or geometry.points. {text}"
    return None


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """Returns the error for a name that is not among `choices`, with the likeliest fix."""
    choices = list(dict.fromkeys(choices))
    return UsageError(
        f"Unknown {kind} '{name}'.{closest(name, choices)}\nValid choices: {', '.join(choices)}"
    )


def check_choice(kind: str, name: str, choices: Collection[str]) -> None:
    """Raises the `unknown` error unless the name is among `choices`."""
    if name not in choices:
        raise unknown(kind, name, choices)


def closest(name: str, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the most similar choice, or "" if none is similar."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(name.lower(), by_lowercase, n=1)
    return f" Did you mean '{by_lowercase[matches[0]]}'?" if matches else ""


def at_least(least: int, section: str, **values: int | None) -> None:
    """Raises an error if one of a config section's values is below `least`. None passes."""
    for key, value in values.items():
        if value is not None and value < least:
            raise UsageError(f"{section}.{key} must be at least {least}, not {value}.")
