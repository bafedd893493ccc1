import io
import logging
import sys

import pytest

from seqedge.cli.app import load_translator, run


@pytest.fixture
def command(monkeypatch, capsysbinary, tmp_path):
    """Runs the command line in this process and in `tmp_path`, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    logger = logging.getLogger("seqedge")
    monkeypatch.setattr(logger, "propagate", logger.propagate)

    def command(*arguments, stdin=b"", load=load_translator):
        monkeypatch.setattr(logger, "handlers", [])
        monkeypatch.setattr(sys, "argv", ["seqedge", *map(str, arguments)])
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin)
        )
        capsysbinary.readouterr()
        status = run(load)
        output, errors = capsysbinary.readouterr()
        return status, output.decode(), errors.decode()

    return command
