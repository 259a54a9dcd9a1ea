"""`python -m tsrep`, which is how a sweep starts its runs."""

import sys

from tsrep.cli import main

sys.exit(main())
