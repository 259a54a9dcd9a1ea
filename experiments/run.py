"""`python -m experiments.run conf=RECIPE [key=value ...]`, the same program as `tsrep run`."""

import sys

from tsrep.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
