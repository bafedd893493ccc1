"""The command's options, and what can be refused before a model is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from seqedge.cli.endpoints import Endpoints, output_path
from seqedge.cli.flags import flag
from seqedge.runtime.errors import UsageError
from seqedge.runtime.options import Decoding
from seqedge.translation.options import TranslateOptions
from seqedge.translator import Translator


@dataclass(frozen=True, kw_only=True)
class Request(Endpoints):
    load: Callable[[], Translator]
    options: TranslateOptions
    format: str | None = None
    as_json: bool = False
    join_lines: bool = False
    stream: bool = False
    explain: Path | None = None

    @property
    def decoding(self) -> Decoding:
        return self.options.decoding or Decoding()

    def check_files(self) -> None:
        others = [path for path in (self.options.glossary, self.options.memory) if isinstance(path, Path)]
        self.check(*others)
        if self.explain:
            self.check_output(self.explain, others)
            is_output = self.output and self.output.resolve() == self.explain.resolve()
            if is_output or output_path(self.explain) is None:
                raise UsageError(f"--explain needs a file of its own, and {self.explain} is the output.")

    def check_for_text(self) -> None:
        self.options.search()
        if self.options.raw and self.join_lines:
            raise UsageError("--raw is the bare model, so it takes no --join-lines.")
        if self.stream and not self.options.raw:
            raise UsageError("--stream shows text before any guard could check it. Add --raw.")
        if self.stream and (self.output or self.as_json or self.decoding.n_best):
            raise UsageError("--stream prints one text as it comes, so it takes no -o, --json or --n-best.")

    def check_for_documents(self) -> None:
        plain = {
            "A text argument": self.arguments,
            "--raw": self.options.raw,
            "--json": self.as_json,
            "--join-lines": self.join_lines,
            "--n-best": self.decoding.n_best,
            "--stream": self.stream,
            "--explain": self.explain,
        }
        plain |= dict.fromkeys(map(flag, self.decoding.whole_output_settings), True)
        if names := [name for name, given in plain.items() if given]:
            raise UsageError(
                f"{names[0]} is for plain text, not documents or folders. "
                "To read a file as plain text, add --format text."
            )
        self.options.search()
