"""How far a number must stand from another before a report says that they differ."""

import math

from scipy.special import stdtrit

_LEVEL = 0.05


def errors_needed(choices: int = 1, freedom: float = math.inf) -> float:
    """Returns how many standard errors chance exceeds, either way, one time in twenty.

    Args:
        choices: How many numbers this one was picked from. They share that one time in twenty.
        freedom: The degrees of freedom of the error, which is less certain where they are few.

    Examples:
        >>> [round(x, 2) for x in (errors_needed(), errors_needed(10), errors_needed(freedom=3))]
        [1.96, 2.81, 3.18]
    """
    return float(stdtrit(min(freedom, 1e9), 1 - _LEVEL / (2 * choices)))
