"""Carries a signal past Lightning, which would exit on Ctrl-C, and with status 0 on SIGTERM."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


class Interrupted(BaseException):
    """Raised in place of a signal. Its argument is the signal's number."""


@contextmanager
def interruptible(*signals: signal.Signals) -> Iterator[None]:
    """Makes these signals raise `Interrupted`, and afterwards restores their handlers."""

    def interrupt(number: int, _frame: object) -> None:
        raise Interrupted(number)

    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            for number in signals:
                undo.callback(signal.signal, number, signal.signal(number, interrupt))
        yield
