"""The command's options, and what can be refused before a model is loaded."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from seqedge.cli.redirection import is_open_as
from seqedge.files.charsets import check_encoding
from seqedge.files.writing import check_destination, refuse_overwrite
from seqedge.runtime.errors import InputError, UsageError
from seqedge.runtime.options import Decoding
from seqedge.translation.call import STREAM_NEEDS_RAW, checked_search
from seqedge.translator import Translator


@dataclass(frozen=True, kw_only=True)
class Request:
    load: Callable[[], Translator]
    texts: list[str]
    input: Path | None
    output: Path | None
    format: str | None
    encoding: str | None
    source: str | None
    target: str | None
    beam: int | None
    decoding: Decoding
    glossary: Path | None
    raw: bool
    as_json: bool
    join_lines: bool
    stream: bool
    explain: Path | None

    @property
    def name(self) -> str:
        return str(self.input or "<stdin>")

    def open(self, stack: ExitStack) -> BinaryIO:
        return stack.enter_context(self.input.open("rb")) if self.input else sys.stdin.buffer

    def check_files(self) -> None:
        check_encoding(self.encoding)
        if self.texts and self.input:
            raise UsageError("Give texts as arguments or a file with -i, not both.")
        for path in filter(None, (self.input, self.glossary)):
            if not path.exists():
                raise InputError(f"Can't read {path}: there is no such file.")
        if not self.texts and not self.input and sys.stdin is None:
            raise UsageError("There is nothing to translate. Give texts, -i FILE or stdin.")
        if is_open_as(self.input, sys.stdout):
            raise UsageError(f"The output is redirected to the input, {self.input}. Choose another output.")
        if self.output and not (self.input and self.input.is_dir()):
            self._check_output(self.output)
        if self.explain:
            self._check_output(self.explain)
            is_output = self.output and self.output.resolve() == self.explain.resolve()
            if is_output or is_open_as(self.explain, sys.stdout) or self.explain == Path("-"):
                raise UsageError(f"--explain needs a file of its own, and {self.explain} is the output.")

    def check_for_text(self) -> None:
        checked_search(self.beam, self.decoding, self.raw)
        if self.raw and (self.glossary or self.join_lines):
            raise UsageError("--raw is the bare model, so it takes neither --glossary nor --join-lines.")
        if self.stream and not self.raw:
            raise UsageError(STREAM_NEEDS_RAW)
        if self.stream and (self.output or self.as_json or self.decoding.n_best):
            raise UsageError("--stream prints one text as it comes, so it takes no -o, --json or --n-best.")

    def check_for_documents(self) -> None:
        plain = {
            "A text argument": self.texts,
            "--raw": self.raw,
            "--json": self.as_json,
            "--join-lines": self.join_lines,
            "--n-best": self.decoding.n_best,
            "--stream": self.stream,
            "--explain": self.explain,
        }
        if names := [name for name, given in plain.items() if given] + self.decoding.whole_output_settings:
            raise UsageError(
                f"{names[0]} is for plain text, not documents or folders. "
                "To read a file as plain text, add --format text."
            )
        checked_search(self.beam, self.decoding, raw=False)

    def _check_output(self, path: Path) -> None:
        check_destination(path)
        refuse_overwrite(path, *filter(None, (self.input, self.glossary)))
        if not self.texts and not self.input and is_open_as(path, sys.stdin):
            raise UsageError(f"The output {path} is also the input. Choose another output.")
