from typing import NamedTuple

import pytest

from gpueval.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def refusal(self):
        """The message of a command that must have failed in one line, with no other output."""
        assert self.status == 1 and not self.out and len(self.err.splitlines()) == 1, self
        return self.err


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command line, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line: Outcome(main(line.split()), *capsys.readouterr())
