"""The tests' Kotlin programs, compiled once into the cache. As a command, compiles them."""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

import jdks
import maven
from cache import CACHE, Unavailable, locked

SOURCES = Path(__file__).resolve().parent.parent / "tests/programs"
# This compiler cannot read the version of a later JDK that it runs on.
_COMPILER_JDKS = (17, 21, 11, 8)


def _jars(coordinates: tuple[str, ...]) -> str:
    return ":".join(str(maven.jar(each, "kotlin")) for each in coordinates)


def _compile(sources: list[Path], folder: Path) -> None:
    jdk = next(filter(None, map(jdks.find, _COMPILER_JDKS)), None)
    if not jdk:
        raise Unavailable("Kotlin's compiler needs a JDK from 8 to 21: `make test-all` installs one")
    libraries = _jars(maven.KOTLIN)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        command = [str(jdk.java), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        command += ["-cp", f"{_jars(maven.KOTLIN_COMPILER)}:{libraries}"]
        command += ["org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-no-stdlib", "-no-reflect", "-Werror"]
        command += ["-cp", libraries, "-d", f"{scratch}/classes", *map(str, sources)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"Kotlin's compiler failed:\n{result.stdout}{result.stderr}")
        Path(scratch, "classes").rename(folder)


def classpath() -> str:
    """Has the programs, for Java 8, with Kotlin's library and kotlinx-coroutines."""
    sources = sorted(SOURCES.glob("*.kt"))
    digest = hashlib.sha256(repr((maven.KOTLIN, maven.KOTLIN_COMPILER)).encode())
    for source in sources:
        digest.update(source.read_bytes())
    folder = CACHE / "kotlin" / f"classes-{digest.hexdigest()[:12]}"
    with locked(folder):
        if not folder.exists():
            _compile(sources, folder)
    return f"{folder}:{_jars(maven.KOTLIN)}"


if __name__ == "__main__":
    try:
        print(classpath())
    except Unavailable as error:
        sys.exit(str(error))
