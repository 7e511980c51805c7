"""With this folder on PYTHONPATH, every process gets an emulated GPU: for rehearsals."""

from tests.emulator.install import switch_on

switch_on()
