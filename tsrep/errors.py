"""The error for mistakes that the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """A mistake in settings or data. The command line shows it without a traceback."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among `choices`, with the likeliest fix."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    closest = get_close_matches(name.lower(), by_lowercase, n=1)
    hint = f" Did you mean '{by_lowercase[closest[0]]}'?" if closest else ""
    return UsageError(
        f"Unknown {kind} '{name}'.{hint}\nValid choices: {', '.join(by_lowercase.values())}"
    )


def at_least(least: int, section: str, **values: int) -> None:
    for key, value in values.items():
        if value < least:
            raise UsageError(f"{section}.{key} must be at least {least}, not {value}.")
