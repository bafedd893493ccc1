"""Times every interface on the same sentences, a few and many, against a plain file of lines.

All run t5-small in the default mode. A command's time includes its start. Python and the server are warm.
"""

import csv
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from html import escape
from pathlib import Path

from server import serving
from workbench import ENVIRONMENT, T5_SMALL, Models, argument_parser, processor_name, short_sentences

from seqedge import Translator

FEW = 5
Lines = list[str]


def each(
    form: str, before: str = "", after: str = "", quote: Callable[[str], str] = str
) -> Callable[[Lines], bytes]:
    """A text file with an entry for each line. `form` may use {number}, {time} and {text}."""

    def write(lines: Lines) -> bytes:
        entries = (
            form.format(
                number=number, time=time.strftime("%H:%M:%S", time.gmtime(9 * number)), text=quote(line)
            )
            for number, line in enumerate(lines, 1)
        )
        return (before + "".join(entries) + after).encode()

    return write


def saved(save: Callable[[io.BytesIO], object]) -> bytes:
    save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts: dict[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def docx_file(lines: Lines) -> bytes:
    import docx

    document = docx.Document()
    for line in lines:
        document.add_paragraph(line)
    return saved(document.save)


def pptx_file(lines: Lines) -> bytes:
    import pptx

    slides = pptx.Presentation()
    for start in range(0, len(lines), FEW):
        slides.slides.add_slide(slides.slide_layouts[1]).placeholders[1].text = "\n".join(
            lines[start : start + FEW]
        )
    return saved(slides.save)


def xlsx_file(lines: Lines) -> bytes:
    import openpyxl

    book = openpyxl.Workbook()
    for line in lines:
        book.active.append([line])
    return saved(book.save)


def odt_file(lines: Lines) -> bytes:
    from odf import opendocument, text

    document = opendocument.OpenDocumentText()
    for line in lines:
        document.text.addElement(text.P(text=line))
    return saved(document.save)


def epub_file(lines: Lines) -> bytes:
    """In chapters of twenty paragraphs."""
    page = each(
        "<p>{text}</p>", '<html xmlns="http://www.w3.org/1999/xhtml"><body>', "</body></html>", escape
    )
    chapters = {f"c{start}": page(lines[start : start + 20]) for start in range(0, len(lines), 20)}
    items = "".join(
        f'<item id="{id}" href="{id}.xhtml" media-type="application/xhtml+xml"/>' for id in chapters
    )
    spine = "".join(f'<itemref idref="{id}"/>' for id in chapters)
    parts: dict[str, str | bytes] = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
        '<rootfiles><rootfile full-path="book.opf" media-type="application/oebps-package+xml"/></rootfiles>'
        "</container>",
        "book.opf": '<package xmlns="http://www.idpf.org/2007/opf" version="3.0"><metadata/>'
        f"<manifest>{items}</manifest><spine>{spine}</spine></package>",
    }
    return zipped(parts | {f"{id}.xhtml": data for id, data in chapters.items()})


def csv_file(lines: Lines) -> bytes:
    csv.writer(file := io.StringIO()).writerows([("id", "text"), *enumerate(lines)])
    return file.getvalue().encode()


def parquet_file(lines: Lines) -> bytes:
    import pyarrow.parquet

    return saved(partial(pyarrow.parquet.write_table, pyarrow.table({"text": lines})))


quoted = partial(json.dumps, ensure_ascii=False)
FILES: dict[str, Callable[[Lines], bytes]] = {
    "txt": each("{text}\n"),
    "srt": each("{number}\n{time},000 --> {time},900\n{text}\n\n"),
    "vtt": each("{time}.000 --> {time}.900\n{text}\n\n", "WEBVTT\n\n", quote=escape),
    "md": each("{text}\n\n"),
    "html": each("<p>{text}</p>\n", "<!DOCTYPE html><body>", "</body>", escape),
    "po": each('msgid {text}\nmsgstr ""\n\n', quote=quoted),
    "xliff": each(
        '<trans-unit id="{number}"><source>{text}</source></trans-unit>\n',
        '<xliff version="1.2"><file source-language="en" original="app" datatype="plaintext"><body>',
        "</body></file></xliff>",
        escape,
    ),
    "json": lambda lines: quoted({f"key{number}": line for number, line in enumerate(lines)}).encode(),
    "xml": each(
        '<string name="key{number}">{text}</string>\n',
        "<resources>",
        "</resources>",
        lambda line: escape(quoted(line), quote=False),
    ),
    "strings": each('"key{number}" = {text};\n', quote=quoted),
    "xcstrings": lambda lines: quoted(
        {"sourceLanguage": "en", "strings": {line: {} for line in lines}, "version": "1.0"}
    ).encode(),
    "yml": each("key{number}: {text}\n", quote=quoted),
    "properties": each("key{number}={text}\n"),
    "docx": docx_file,
    "pptx": pptx_file,
    "xlsx": xlsx_file,
    "odt": odt_file,
    "epub": epub_file,
    "csv": csv_file,
    "jsonl": each('{{"text": {text}}}\n', quote=quoted),
    "parquet": parquet_file,
}
TABLES = "csv", "jsonl", "parquet"


def run_command(*arguments: object, given: bytes = b"") -> None:
    command = [sys.executable, "-m", "seqedge", *map(str, arguments)]
    done = subprocess.run(command, input=given, capture_output=True, env=ENVIRONMENT)
    if done.returncode:
        sys.exit(done.stderr.decode())


def commands(bundle: Path, lines: Lines, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    model, text = ("-m", bundle, "--from", "en", "--to", "de"), FILES["txt"](lines)
    for kind, write in FILES.items():
        (file := folder / f"in.{kind}").write_bytes(write(lines))
        column = ("--column", "text") if kind in TABLES else ()
        yield (
            kind,
            partial(run_command, "translate", *model, *column, "-i", file, "-o", folder / f"out.{kind}"),
        )
    yield "a pipe", partial(run_command, "translate", *model, given=text)
    yield "run", partial(run_command, "run", *model, "--task", "translate", given=text)
    (pages := folder / "pages").mkdir()
    for start in range(0, len(lines), FEW):
        (pages / f"{start}.md").write_bytes(FILES["md"](lines[start : start + FEW]))
    yield (
        "folder",
        partial(run_command, "translate", *model, "-i", pages, "-o", folder / "translated"),
    )


@contextmanager
def warm(bundle: Path, lines: Lines) -> Iterator[dict[str, Callable[[Lines], object]]]:
    """Python and the server, after a first call of this size with other text."""
    with serving(bundle, beam=4) as (client, _):
        calls: dict[str, Callable[[Lines], object]] = {
            "Python, warm": partial(Translator(bundle).translate, source="en", target="de"),
            "the server, warm": lambda texts: client.translate("\n".join(texts)),
        }
        for call in calls.values():
            call([f"Hello {number}." for number in range(min(len(lines), 80))])
        yield calls


def seconds(work: Callable[[], object], on_processor: bool) -> float:
    def now() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) if on_processor else time.perf_counter()

    started = now()
    work()
    return now() - started


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--sentences", type=int, default=1000, help="of the large input")
    parser.add_argument("--only", nargs="+", help="these interfaces, besides the plain file")
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine; commands only")
    arguments = parser.parse_args()
    bundle, many = (
        Models(arguments.work).bundle(T5_SMALL),
        short_sentences(arguments.data, arguments.sentences),
    )
    times: dict[str, list[float]] = {}
    for lines in many[:: len(many) // FEW][:FEW], many:
        with tempfile.TemporaryDirectory() as folder:
            for name, work in commands(bundle, lines, Path(folder)):
                if name in ("txt", *(arguments.only or [name])):
                    times.setdefault(name, []).append(seconds(work, arguments.processor_time))
        if not (arguments.processor_time or arguments.only):
            with warm(bundle, lines) as calls:
                for name, call in calls.items():
                    times.setdefault(name, []).append(seconds(partial(call, lines), on_processor=False))
    print(f"{processor_name()}. Seconds, and times those of txt, for {FEW} and {len(many)} sentences:")
    for name, own in times.items():
        cells = (f"{ours:8.2f}{ours / plain:7.2f}x" for ours, plain in zip(own, times["txt"], strict=True))
        print(f"  {name:18}", *cells)


if __name__ == "__main__":
    main()
