"""While CUDA records one model's step, no other thread of the process may use a GPU.

ONNX Runtime records in CUDA's global mode, in which another thread's allocation, copy or wait fails, and
spoils the recording too. Each model has a thread of its own, so they all pass through one gate.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class RecordingGate:
    """Lets in any number of threads that use the GPU, or one that records."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._entry = threading.Lock()  # a thread holds it from when it wants to record until it is done
        self._inside: set[int] = set()  # threads
        self._released: list[object] | None = None  # a list only during a recording

    @contextmanager
    def using(self) -> Iterator[None]:
        if (thread := threading.get_ident()) in self._inside:
            yield
            return
        with self._entry, self._changed:
            self._inside.add(thread)
        try:
            yield
        finally:
            with self._changed:
                self._inside.remove(thread)
                self._changed.notify()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """For a thread that is not inside already."""
        with self._entry:
            with self._changed:
                self._changed.wait_for(lambda: not self._inside)
                self._inside.add(threading.get_ident())
                self._released = []
            try:
                yield
            finally:
                with self._changed:
                    self._inside.clear()
                    self._released = None

    def release(self, held: dict[str, object]) -> None:
        """Lets go of the values now, or when the recording is over. It never waits for one."""
        with self._changed:
            if self._released is not None:
                self._released.extend(held.values())
            held.clear()


GATE = RecordingGate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=GATE.reset)


class HoldsGpu:
    """For a class whose attributes keep a session or its memory alive. Any thread may drop it last."""

    _gate = GATE  # the module's names may be gone when the interpreter exits

    def __del__(self) -> None:
        self._gate.release(vars(self))
