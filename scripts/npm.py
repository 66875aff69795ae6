"""Other projects' npm packages, unpacked in the cache."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cache import CACHE, Unavailable

SPEEDSCOPE = "speedscope@1.25.0"


def package(pinned: str) -> Path:
    """The files of `name@version`, without its dependencies. None of its scripts is run."""
    path = CACHE / "npm" / pinned
    if path.exists():
        return path
    if not shutil.which("npm"):
        raise Unavailable(f"{pinned} is not in {path.parent}: install npm to fetch it")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        command = ["npm", "pack", "--ignore-scripts", pinned]
        result = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if result.returncode:
            raise Unavailable(f"npm could not fetch {pinned}: {result.stderr.strip()[:400]}")
        subprocess.run(["tar", "-xzf", result.stdout.split()[-1]], cwd=scratch, check=True)
        try:
            Path(scratch, "package").rename(path)
        except OSError:
            # Another test may have been first.
            if not path.exists():
                raise
    return path


if __name__ == "__main__":
    try:
        print(package(SPEEDSCOPE))
    except Unavailable as error:
        sys.exit(str(error))
