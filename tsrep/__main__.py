"""`python -m tsrep`, which is how a sweep starts its runs."""

from tsrep.cli import program

program()
