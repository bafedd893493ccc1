"""An iterator over what a function writes while it runs."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from queue import SimpleQueue


def written_by(work: Callable[[Callable[[str], object]], object]) -> Iterator[str]:
    """`work` runs on a thread and is given a function to write with. Closing the iterator stops it."""
    pieces: SimpleQueue[str | None] = SimpleQueue()
    closed = threading.Event()

    def write(piece: str) -> None:
        if closed.is_set():
            raise CancelledError
        pieces.put(piece)

    with ThreadPoolExecutor(1, "seqedge-live") as pool:
        future = pool.submit(work, write)
        future.add_done_callback(lambda _: pieces.put(None))
        try:
            yield from iter(pieces.get, None)
            future.result()
        finally:
            closed.set()
