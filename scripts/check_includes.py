"""check_includes.py SRC: fails if a folder of SRC includes a header of one that builds on it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include its own headers and those of lower rank, but for the agent's.
LAYERS = ["base", "options", "profile", "analysis", "formats", "commands"]
RANKS = {**{name: rank for rank, name in enumerate(LAYERS)}, "agent": 5, "cli": 6, "fleet": 6}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def violations(root: Path) -> Iterator[str]:
    for source in sorted(root.rglob("*.[chS]")):
        layer = source.relative_to(root).parts[0]
        if layer not in RANKS:
            yield f"{source}: give {layer} a rank in {Path(__file__).name}"
            continue
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            target = match[1].split("/")[0]
            if ".." in match[1].split("/"):
                yield f"{source}:{number}: name {match[1]} by its path from {root}"
            elif target != layer and (target == "agent" or RANKS.get(target, -1) >= RANKS[layer]):
                yield f"{source}:{number}: {layer} may not include {match[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
