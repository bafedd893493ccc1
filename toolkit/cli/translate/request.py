"""The command's options for one target language, and what can be refused before a model is loaded."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from seqedge.cli.endpoints import Endpoints, output_path
from seqedge.cli.flags import flag
from seqedge.documents.job import Job
from seqedge.files.names import LANG, for_language
from seqedge.files.writing import is_device
from seqedge.formats.registry import MULTILINGUAL, REGISTRY, TABLES, format_of, table_named
from seqedge.runtime.errors import UsageError
from seqedge.runtime.languages.codes import language_code
from seqedge.runtime.options import Decoding


@dataclass(frozen=True, kw_only=True)
class Request(Endpoints):
    job: Job
    stream: bool = False
    explain: Path | None = None

    @property
    def decoding(self) -> Decoding:
        return self.job.options.decoding or Decoding()

    @property
    def is_folder(self) -> bool:
        return self.input is not None and self.input.is_dir()

    @property
    def is_plain_pipe(self) -> bool:
        """Whether plain text goes from the arguments or stdin to stdout."""
        return not (self.input or self.output or self.job.files.format is not None or self.job.files.column)

    @property
    def other_inputs(self) -> list[Path]:
        return [
            path for path in (self.job.options.glossary, self.job.options.memory) if isinstance(path, Path)
        ]

    def for_each(self, given: list[str]) -> list[Self]:
        """One request for each language in the values of --to, with `{lang}` in its paths filled in."""
        targets = list(
            dict.fromkeys(filter(None, (name.strip() for names in given for name in names.split(","))))
        )
        if len(targets) < 2:
            return [self._for(targets[0] if targets else next(iter(given), None))]
        for target in targets:
            language_code(target)
        format = self.job.files.format
        holds_all = (
            self.output and not table_named(format or "") and format_of(self.input, format) in MULTILINGUAL
        )
        if LANG not in str(self.output) and not holds_all:
            raise UsageError(
                f"Several languages need an output each. Put {LANG} in -o, as in -o 'name.{LANG}.md'."
            )
        if self.explain and LANG not in str(self.explain):
            raise UsageError(f"Several languages need a page each. Put {LANG} in --explain.")
        requests = list(map(self._for, targets))
        if self.reads_stdin or (self.input and is_device(self.input)):
            raise UsageError("A pipe can be read only once. For several languages, name a file with -i.")
        return requests

    def check_for(self, kind: str | None) -> None:
        """Refuses the options that don't suit an input of this format."""
        self._check_patterns(kind)
        if self.is_folder or kind:
            self._check_for_documents(is_table=kind in TABLES or bool(self.job.files.column))
        else:
            self._check_for_text()
        self._check_explain()

    def check_cluster(self) -> None:
        if self.job.cluster is None:
            return
        if not (self.input and self.output):
            raise UsageError("--ray takes a file or a folder, and writes another. Name them with -i and -o.")
        if self.job.files.as_json or self.decoding.n_best or self.explain:
            raise UsageError("--ray takes no --json, --n-best or --explain.")

    def _check_explain(self) -> None:
        if self.explain:
            self.check_output(self.explain, self.other_inputs)
            is_output = self.output and self.output.resolve() == self.explain.resolve()
            if is_output or output_path(self.explain) is None:
                raise UsageError(f"--explain needs a file of its own, and {self.explain} is the output.")

    def _check_patterns(self, kind: str | None) -> None:
        files = self.job.files
        if (files.include or files.exclude) and not self.is_folder:
            raise UsageError(
                "--include and --exclude choose among a folder's files. A catalogue has --exclude-keys."
            )
        if (files.include_keys or files.exclude_keys) and not (
            self.is_folder or (kind and kind in REGISTRY and REGISTRY[kind].is_catalogue)
        ):
            raise UsageError(
                "--include-keys and --exclude-keys are for catalogues of messages, such as JSON."
            )

    def _check_for_text(self) -> None:
        options, files = self.job.options, self.job.files
        options.search()
        if options.raw and files.join_lines:
            raise UsageError("--raw is the bare model, so it takes no --join-lines.")
        if self.stream and not options.raw:
            raise UsageError("--stream shows text before any guard could check it. Add --raw.")
        if self.stream and (self.output or files.as_json or self.decoding.n_best):
            raise UsageError("--stream prints one text as it comes, so it takes no -o, --json or --n-best.")

    def _check_for_documents(self, is_table: bool) -> None:
        """Tables and their folders take the bare model too."""
        plain = {
            "A text argument": self.arguments,
            "--raw": self.job.options.raw and not is_table,
            "--json": self.job.files.as_json,
            "--join-lines": self.job.files.join_lines and not self.is_folder,
            "--n-best": self.decoding.n_best,
            "--stream": self.stream,
            "--explain": self.explain,
        }
        plain |= dict.fromkeys(map(flag, self.decoding.whole_output_settings), not is_table)
        if names := [name for name, given in plain.items() if given]:
            raise UsageError(
                f"{names[0]} is for plain text, not documents, tables or folders. "
                "To read a file as plain text, add --format text."
            )
        self.job.options.search()

    def _for(self, target: str | None) -> Self:
        def filled(path: object) -> Path | None:
            return for_language(path, target) if isinstance(path, Path) else None

        options = self.job.options
        options = replace(
            options, target=target, glossary=filled(options.glossary), memory=filled(options.memory)
        )
        job = replace(self.job, options=options, is_one_of_many=LANG in str(self.output))
        return replace(
            self, job=job, input=filled(self.input), output=filled(self.output), explain=filled(self.explain)
        )
