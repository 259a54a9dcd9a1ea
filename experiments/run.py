"""`python -m experiments.run conf=RECIPE [key=value ...]`, the same program as `tsrep run`."""

import sys

from tsrep.cli import program

if __name__ == "__main__":
    program(["run", *sys.argv[1:]])
