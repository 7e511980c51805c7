"""With this folder on PYTHONPATH, every process gets the double as `cupy`: for rehearsals."""

import sys

from tests.emulator.install import MODULES

sys.modules.update(MODULES)
