"""Other projects' jars, fetched by mvn into the cache. As a command, fetches them all."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from cache import CACHE, Unavailable

PEER = "tools.profiler:async-profiler:4.6"
OLDER_PEERS = ("tools.profiler:async-profiler:2.9", "tools.profiler:async-profiler:3.0")
PEER_CONVERTER = "tools.profiler:jfr-converter:4.5"
JMC = ("org.openjdk.jmc:common:8.3.1", "org.openjdk.jmc:flightrecorder:8.3.1", "org.lz4:lz4-java:1.8.0")
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"


def jar(coordinates: str, folder: str = "jars") -> Path:
    """The jar of `group:artifact:version`, without its dependencies."""
    _, artifact, version = coordinates.split(":")
    path = CACHE / folder / f"{artifact}-{version}.jar"
    if path.exists():
        return path
    if not shutil.which("mvn"):
        raise Unavailable(f"{coordinates} is not in {path.parent}: install maven to fetch it")
    print(f"Fetching {coordinates} into {path.parent}", file=sys.stderr)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        command = ["mvn", "-B", "-q", _COPY_GOAL, f"-Dartifact={coordinates}", f"-DoutputDirectory={scratch}"]
        result = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if result.returncode:
            raise Unavailable(f"mvn could not fetch {coordinates}: {result.stdout.strip()[:400]}")
        Path(scratch, path.name).rename(path)
    return path


def peer_library(coordinates: str = PEER) -> Path:
    """async-profiler's agent, for -agentpath."""
    source = jar(coordinates, "peer")
    path = source.with_suffix("") / "libasyncProfiler.so"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(source) as archive, tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            Path(archive.extract("linux-x64/libasyncProfiler.so", scratch)).rename(path)
    return path


def peer_converter() -> Path:
    """async-profiler's jfrconv, for java -jar."""
    return jar(PEER_CONVERTER, "peer")


def jmc_classpath() -> str:
    """JDK Mission Control's parser of recordings."""
    return ":".join(str(jar(coordinates)) for coordinates in JMC)


if __name__ == "__main__":
    try:
        print(*map(peer_library, [PEER, *OLDER_PEERS]), peer_converter(), jmc_classpath(), sep="\n")
    except Unavailable as error:
        sys.exit(str(error))
