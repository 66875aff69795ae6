"""fleet_libraries.py: fetches what kiln-fleet needs, and prints the folder that has it.

In it, include/ has the headers, lib/ what kiln-fleet loads beyond the C library, notices/ the licences.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import conda
from cache import CACHE, Unavailable, locked

DUCKDB = "1.5.1"
# The newest release whose header conda-forge is sure to have. DuckDB's C interface only grows.
HEADER = "1.0.0"


def _loaded_by(prefix: Path, *files: Path) -> dict[str, Path]:
    listing = subprocess.run(["ldd", *files], stdout=subprocess.PIPE, text=True, check=True).stdout
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}
    return {name: path for name, path in found.items() if path.is_relative_to(prefix)}


def _gather_notices(prefix: Path, files: list[Path], into: Path) -> None:
    rows = ["# Package of conda-forge, version, licence"]
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if any(prefix / name in files for name in package["files"]):
            rows.append(f"{package['name']} {package['version']} {package['license']}")
            texts = Path(package["extracted_package_dir"], "info/licenses")
            if texts.exists():
                shutil.copytree(texts, into / package["name"])
            else:
                texts = prefix / "share/licenses"  # where the compiler's libraries have theirs
                shutil.copytree(texts, into / package["name"])
    (into / "packages.txt").write_text("\n".join(rows) + "\n")


def _lay_out(folder: Path) -> None:
    specs = f"libduckdb={DUCKDB}", f"duckdb-extension-httpfs={DUCKDB}", "xxhash"
    prefix = conda.install(f"duckdb-{DUCKDB}", *specs).resolve()
    header = conda.install(f"duckdb-header-{HEADER}", f"libduckdb-devel={HEADER}", dependencies=False)
    shutil.copytree(prefix / "include/curl", folder / "include/curl")
    for path in (header / "include/duckdb.h", prefix / "include/xxhash.h"):
        shutil.copy(path, folder / "include")
    (extension,) = prefix.glob("duckdb/extensions/*/*/httpfs.duckdb_extension")
    files = {path.name: path.resolve() for path in (prefix / "lib/libduckdb.so", extension)}
    files |= _loaded_by(prefix, *files.values())
    (folder / "lib").mkdir()
    for name, path in files.items():
        (folder / "lib" / name).hardlink_to(path)
    _gather_notices(prefix, [*files.values(), prefix / "include/xxhash.h"], folder / "notices")


def fetch() -> Path:
    folder = CACHE / f"fleet-{DUCKDB}"
    with locked(folder):
        if not (folder / "notices/packages.txt").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _lay_out(folder)
    return folder


if __name__ == "__main__":
    try:
        print(fetch())
    except Unavailable as error:
        sys.exit(str(error))
