"""Brings the manifest of an earlier release up to date, in memory. Bundles on disk are never changed."""

from typing import Any


def add_kinds(spec: Any) -> None:
    """Releases up to 0.2.0 wrote no `kind`. Each kind of theirs has a key that no other has."""
    if not isinstance(spec, dict):
        return
    spec.setdefault("kind", "encoder" if "labels" in spec else "seq2seq" if "norm" in spec else "traced")
    if isinstance(frontend := spec.get("front"), dict):
        frontend.setdefault("kind", "speech" if "sampling_rate" in frontend else "image")
    add_kinds(spec.get("media_encoder"))
