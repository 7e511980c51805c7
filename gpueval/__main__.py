"""`python -m gpueval`."""

import sys

from gpueval.cli import main

if __name__ == "__main__":
    sys.exit(main())
