"""`seqedge serve` under load: many clients, a short request beside a document, and memory over time."""

import http.client
import json
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from workbench import T5_SMALL, Models, argument_parser, processor_name, wmt14

from seqedge import Translator

CLIENTS = 32
SHORT_REQUESTS = 60
PAUSE = 0.2  # seconds between short requests, as one person's


class Client:
    """Each thread keeps one connection. http.client leaves the server the most CPU time."""

    def __init__(self, address: str) -> None:
        self._address, self._own = address, threading.local()

    def ask(self, method: str, path: str, body: bytes, media: str = "application/json") -> Any:
        if not hasattr(self._own, "connection"):
            self._own.connection = http.client.HTTPConnection(self._address)
        self._own.connection.request(method, path, body, {"Content-Type": media})
        reply = self._own.connection.getresponse()
        data = reply.read()
        if reply.status >= 400:
            sys.exit(f"{path} gave {reply.status}: {data!r}")
        return json.loads(data or "null")

    def translate(self, text: str, source: str = "en", format: str = "text") -> str:
        body = {"q": text, "source": source, "target": "de", "format": format}
        return str(self.ask("POST", "/translate", json.dumps(body).encode())["translatedText"])

    def upload(self, name: str, text: str) -> dict[str, str]:
        part = f'--part\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'
        body, media = f"{part}{text}\r\n--part--\r\n".encode(), "multipart/form-data; boundary=part"
        return dict(self.ask("POST", "/v2/document?source_lang=en&target_lang=de", body, media))

    def document(self, method: str, handle: dict[str, str]) -> Any:
        return self.ask(method, f"/v2/document/{handle['document_id']}", json.dumps(handle).encode())


@contextmanager
def serving(bundle: Path, beam: int) -> Iterator[tuple[Client, psutil.Process]]:
    command = [
        sys.executable,
        "-m",
        "seqedge",
        "serve",
        "-m",
        str(bundle),
        "--port",
        "0",
        "--beam",
        str(beam),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            if "Serving on" not in (line := process.stderr.readline()):
                sys.exit(line)
            yield Client(line.strip().partition("//")[2]), psutil.Process(process.pid)
        finally:
            process.terminate()


def from_clients(client: Client, lines: list[str]) -> list[str]:
    """On new connections, as the server closes those that were idle for long."""
    with ThreadPoolExecutor(CLIENTS) as pool:
        return list(pool.map(client.translate, lines))


def many_clients(
    client: Client, server: psutil.Process, bundle: Path, lines: list[str], beam: int, rounds: int
) -> str:
    """The file's speed is that of one call of the Python API, with no HTTP and no start-up."""
    translator = Translator(bundle)
    translator.translate(lines[:100], source="en", target="de", beam=beam)  # opens the sessions
    file_times, client_times = [], []
    from_clients(client, lines[:100])
    for _ in range(rounds):
        started, used = time.perf_counter(), time.process_time()
        results = translator.translate(lines, source="en", target="de", beam=beam)
        file_times.append((time.perf_counter() - started, time.process_time() - used))
        started, used = time.perf_counter(), sum(server.cpu_times()[:2])
        texts = from_clients(client, lines)
        client_times.append((time.perf_counter() - started, sum(server.cpu_times()[:2]) - used))
        if texts != [result.text for result in results]:
            sys.exit("The clients got another text than the file.")
    (file, file_cpu), (clients, server_cpu) = min(file_times), min(client_times)
    return (
        f"a file {len(lines) / file:.1f} sentences/s, {CLIENTS} clients {len(lines) / clients:.1f}: "
        f"{file / clients:.2f} (target 0.75), the same text. CPU time {file_cpu:.1f} s and {server_cpu:.1f} s"
    )


def short_beside_document(client: Client, lines: list[str]) -> str:
    """The short requests start with the upload, and their sentences are spread over the file's lengths."""
    by_length = sorted(lines, key=len)
    shorts = [
        by_length[i * 37 % SHORT_REQUESTS * len(lines) // SHORT_REQUESTS] for i in range(SHORT_REQUESTS)
    ]

    def percentile_95() -> float:
        times = []
        for text in shorts:
            started = time.perf_counter()
            client.translate(text)
            times.append(1000 * (time.perf_counter() - started))
            time.sleep(PAUSE)
        return statistics.quantiles(times, n=20)[-1]

    percentile_95()  # lets the engine change to its mode for single sentences
    idle = percentile_95()
    handle = client.upload("large.md", "\n\n".join(lines))
    busy = percentile_95()
    if client.document("POST", handle)["status"] != "translating":
        sys.exit("The document ended before the short requests did.")
    client.document("DELETE", handle)
    return (
        f"95th percentile of one sentence {idle:.0f} ms idle, and {busy:.0f} ms beside a document of "
        f"{len(lines):,} sentences (target {3 * idle + 200:.0f})"
    )


def memory(client: Client, server: psutil.Process, requests: int) -> str:
    """No two requests are alike. One in ten is HTML, and one in ten has its language detected."""

    def send(number: int) -> None:
        text = f"We have {number} dogs."
        client.translate(text, "auto" if number % 10 == 1 else "en", "text" if number % 10 else "html")

    sizes, step = [], requests // 10
    with ThreadPoolExecutor(CLIENTS) as pool:
        for first in range(0, 10 * step, step):
            list(pool.map(send, range(first, first + step)))
            sizes.append(f"{server.memory_info().rss / 1e6:.0f}")
    return f"resident MB after each {step:,} requests: {' '.join(sizes)}"


def main() -> None:
    parser = argument_parser(__doc__)
    parts = ["clients", "document", "memory"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--bundle", type=Path, help="in place of t5-small in int8")
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--requests", type=int, default=20_000, help="for the memory")
    parser.add_argument("--rounds", type=int, default=2, help="the best round counts")
    parser.add_argument("--beam", type=int, default=4)
    arguments = parser.parse_args()
    lines, bundle = (
        wmt14(arguments.data, "de", "en"),
        arguments.bundle or Models(arguments.work).bundle(T5_SMALL),
    )
    print(f"{processor_name()}, beam {arguments.beam}")
    with serving(bundle, arguments.beam) as (client, server):
        if "clients" in arguments.only:
            sample = wmt14(arguments.data, "de", "en", arguments.sentences)
            print(many_clients(client, server, bundle, sample, arguments.beam, arguments.rounds), flush=True)
        if "document" in arguments.only:
            print(short_beside_document(client, [*lines, *wmt14(arguments.data, "fr", "en")]), flush=True)
        if "memory" in arguments.only:
            print(memory(client, server, arguments.requests))


if __name__ == "__main__":
    main()
