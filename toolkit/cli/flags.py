"""Messages name the Python API's arguments. On the command line they must name its flags."""

import logging
import re
from collections.abc import Collection

_SHORTER = {"source": "--from", "target": "--to", "model": "-m"}
_ARGUMENT = re.compile(r"`([a-z_]+)(?:=(?:True|'([^'`]*)'))?`")


def flag(argument: str) -> str:
    return _SHORTER.get(argument) or "--" + argument.replace("_", "-")


class FlagFormatter(logging.Formatter):
    """Writes `n_best` as --n-best, `raw=True` as --raw, and `format='srt'` as --format srt."""

    def __init__(self, arguments: Collection[str]) -> None:
        """Backticks around anything but these `arguments` are left as they are."""
        super().__init__()
        self._arguments = arguments

    def formatMessage(self, record: logging.LogRecord) -> str:
        return _ARGUMENT.sub(self._as_flag, record.message)

    def _as_flag(self, match: re.Match[str]) -> str:
        return " ".join(filter(None, [flag(match[1]), match[2]])) if match[1] in self._arguments else match[0]
