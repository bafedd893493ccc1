"""Keeps a forked child from closing its parent's sessions.

A session that is closed waits for its threads to end. A child has none of them, so it would wait for ever,
at the latest when it exits.
"""

import os
import weakref

_threaded: "weakref.WeakSet[object]" = weakref.WeakSet()
_held: list[object] = []  # during a fork


def never_close_in_a_child(session: object) -> None:
    _threaded.add(session)


def _leak() -> None:
    import ctypes

    for session in _held:  # a reference that outlives even the interpreter's own clearing up
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
    _held.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _held.extend(_threaded), after_in_parent=_held.clear, after_in_child=_leak
    )
