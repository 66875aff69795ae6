"""The folder where the tests and the benchmarks keep what they download."""

import os
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kiln"


class Unavailable(Exception):
    """Something is neither on this machine nor to be had; the text says how to get it."""
