"""Programs and libraries from conda-forge, each set in a folder of the cache."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from cache import CACHE, Unavailable, locked


def _micromamba(wanted: str, *arguments: str) -> str:
    if not shutil.which("micromamba"):
        raise Unavailable(f"{wanted} comes from conda-forge: install micromamba, and try again")
    result = subprocess.run(
        ["micromamba", *arguments, "-c", "conda-forge"], stdout=subprocess.PIPE, text=True
    )
    if result.returncode:
        raise Unavailable(f"micromamba could not fetch {wanted}; its own message is above")
    return result.stdout


def _alone(spec: str) -> str:
    """A package that is named by its address is installed without what it depends on."""
    found = json.loads(_micromamba(spec, "search", "--json", spec))["result"]["pkgs"]
    if not found:
        raise Unavailable(f"conda-forge has no {spec} for this machine")
    return str(found[0]["url"])


def install(name: str, *specs: str, dependencies: bool = True) -> Path:
    prefix = CACHE / name
    with locked(prefix):
        if not (prefix / ".complete").exists():
            print(f"Installing {', '.join(specs)} from conda-forge in {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            _micromamba(
                specs[0], "create", "-qy", "-p", str(prefix), *(specs if dependencies else map(_alone, specs))
            )
            (prefix / ".complete").touch()
    return prefix
