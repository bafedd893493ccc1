"""Running a bundle, in this process or as a user does."""

import os
import subprocess
import sys

from seqedge import Translator

SEQEDGE = [sys.executable, "-m", "seqedge"]


def raw_texts(bundle, texts, beam=1, target=None, **options):
    results = Translator(bundle, **options).translate(texts, target=target, beam=beam, raw=True)
    return [result.text for result in results]


def seqedge_command(*arguments, env=None, **options):
    command = [*SEQEDGE, *map(str, arguments)]
    environment = os.environ | (env or {})
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", env=environment, timeout=300, **options
    )


def assert_short_error(done, cause, status=1):
    assert done.returncode == status, done.stderr
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) <= 2
    assert "unexpected" not in done.stderr
    assert done.stdout == ""
