"""What kiln.jar's labels and spans cost the thread that uses them."""

from bench.lab import KILN, Lab, check, read_collapsed, samples_in
from bench.table import Figures, Line

PROFILERS = (KILN,)
# Or the first touch of each page of a young heap would count.
WARM_HEAP = ("-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch")
# By the program's name for it: the title, and the limit.
USES = {
    "set": ("Setting a label", 50),
    "scope": ("A label's scope, opened and closed", None),
    "span": ("A short span", None),
}


def _measure(lab: Lab, in_session: bool) -> Figures:
    output = lab.fresh("labels.collapsed")
    flags = [lab.agentpath(KILN, "event=cpu,group-by=trace", output)] if in_session else []
    when = "in a session" if in_session else "with no profiler"
    with lab.jvm("labels", *flags, *WARM_HEAP, "-cp", f"classes:{lab.jar}", "Labelling") as jvm:
        figures = {
            Line(f"{title}, {when}", "ns", limit=limit): int(jvm.expect(rf"^{name} (\d+)\n")[1]) / 1000
            for name, (title, limit) in USES.items()
        }
        jvm.finish()
    if in_session:
        check(samples_in(read_collapsed(output), "[trace="), "no sample has the label")
    return figures


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    return {who: _measure(lab, True) | _measure(lab, False) for who in order}
