"""Translates tables with models that behave in a known way, in this process or in a cluster's actors.

Run as a script, it is the command line with the model of `load_recording`.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

from fake_models import FakeModel, rot13

from seqedge import translate_file
from seqedge.translator import translator_for


def translator_with(behaviour=rot13):
    return translator_for(FakeModel(behaviour, alphabet=None))


def translated(folder, name, data, behaviour=rot13, output=None, **options):
    """The bytes that `translate_file` writes for a file of these bytes."""
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    output = folder / (output or f"out-{name}")
    options = {"column": "text", "source": "en", "target": "de", "force": True} | options
    translate_file(translator_with(behaviour), folder / name, output, **options)
    return output.read_bytes()


def sentences(count, start=0):
    return [f"We have {number} dogs." for number in range(start, start + count)]


def load_recording(model, options):
    """The "bundle" names a folder, in which each process lists its texts and finds out how to misbehave."""
    folder = Path((Path(model) / "weights" / "watch").read_text())
    (folder / f"load-{os.getpid()}").write_text(json.dumps([model, os.environ.get("NODE"), options.threads]))

    def behaviour(text):
        number = "".join(filter(str.isdigit, text))
        if (trap := folder / f"kill-at-{number}").exists():
            trap.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        while (folder / f"wait-at-{number}").exists():
            time.sleep(0.05)
        with (folder / f"seen-{os.getpid()}").open("a") as file:
            file.write(text + "\n")
        return rot13(text)

    return translator_for(FakeModel(behaviour))


def recording_bundle(folder):
    """Returns the bundle and the folder that its model writes to."""
    (folder / "bundle" / "weights").mkdir(parents=True)
    (folder / "watch").mkdir()
    (folder / "bundle" / "weights" / "watch").write_text(str(folder / "watch"))
    return folder / "bundle", folder / "watch"


def take_seen(watch):
    """The texts that reached any model since the last call."""
    seen = [line for file in watch.glob("seen-*") for line in file.read_text().splitlines()]
    for file in watch.glob("seen-*"):
        file.unlink()
    return seen


if __name__ == "__main__":
    from seqedge.cli.app import run

    sys.exit(run(load_recording))
