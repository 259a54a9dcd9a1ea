"""The error for mistakes that the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """A mistake in settings or data. The command line shows it without a traceback."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among `choices`, with the likeliest fix."""
    choices = list(dict.fromkeys(choices))
    return UsageError(
        f"Unknown {kind} '{name}'.{closest(name, choices)}\nValid choices: {', '.join(choices)}"
    )


def closest(name: str, choices: Iterable[str]) -> str:
    """A sentence to append that suggests one, or nothing."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(name.lower(), by_lowercase, n=1)
    return f" Did you mean '{by_lowercase[matches[0]]}'?" if matches else ""


def at_least(least: int, section: str, **values: int | None) -> None:
    for key, value in values.items():
        if value is not None and value < least:
            raise UsageError(f"{section}.{key} must be at least {least}, not {value}.")
