"""check_java.py FOLDER...: compiles the Java sources of each folder with every warning an error."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import jdks

API = Path(__file__).resolve().parent.parent / "java"


def release_of(source: Path) -> int:
    """8, unless a line of the source reads `// release: N`."""
    match = re.search(r"^// release: (\d+)$", source.read_text(), re.MULTILINE)
    return int(match[1]) if match else 8


def compiles(folder: Path) -> bool:
    sources = sorted(folder.rglob("*.java"))
    with tempfile.TemporaryDirectory() as classes:
        for release in sorted(set(map(release_of, sources))):
            jdk = jdks.default() if jdks.default().version >= release else jdks.install(jdks.SUPPORTED[-1])
            chosen = [source for source in sources if release_of(source) == release]
            paths = ["-cp", classes, "-d", classes, "-sourcepath", str(API)]
            if subprocess.run([*jdk.javac(release), *paths, *chosen]).returncode:
                return False
    return True


if __name__ == "__main__":
    sys.exit(sum(not compiles(Path(folder)) for folder in sys.argv[1:]))
