"""check_release.py BUILD: fails if its agent needs more than an old glibc, or its command any library."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from roots import OLDEST_GLIBC

# musl's loader takes each of the first five for its own C library.
ALLOWED = {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "ld-linux-aarch64.so.1"}


def readelf(path: Path, what: str) -> str:
    return subprocess.run(["readelf", "-W", what, path], check=True, capture_output=True, text=True).stdout


def needed(path: Path) -> set[str]:
    return set(re.findall(r"\(NEEDED\).*\[(.+)\]", readelf(path, "--dynamic")))


def imports(path: Path) -> dict[str, str]:
    """The version, or "", of each symbol that must be there for it to load."""
    return dict(re.findall(r" GLOBAL +\w+ +UND (\w+)@?(\S*)", readelf(path, "--dyn-syms")))


def is_old(version: str) -> bool:
    match = re.fullmatch(r"GLIBC_([\d.]+)", version)
    return bool(match and [*map(int, match[1].split("."))] <= [*map(int, OLDEST_GLIBC.split("."))])


def violations(build: Path) -> Iterator[str]:
    agent, command = build / "lib/libkiln.so", build / "bin/kiln"
    if not imports(agent):
        yield f"{agent}: readelf shows no imports to check"
    for name, version in sorted(imports(agent).items()):
        if not is_old(version):
            yield f"{agent}: {name} needs {version or 'an unknown library'}, which glibc {OLDEST_GLIBC} lacks"
    for path, allowed in ((agent, ALLOWED), (command, set[str]())):
        for library in sorted(needed(path) - allowed):
            yield f"{path}: needs {library}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
