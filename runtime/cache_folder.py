"""Where exported models and TensorRT's engines are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("SEQEDGE_CACHE"):
        return Path(chosen).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("seqedge", appauthor=False)
