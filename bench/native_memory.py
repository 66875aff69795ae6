"""What sampling native memory adds to a call of malloc and one of free."""

from bench.lab import BASELINE, KILN, PEER, Lab, check, samples_in
from bench.table import Figures, Line

PROFILERS = (BASELINE, KILN, PEER)
BATCHES, PAIRS, SIZE, INTERVAL = 41, 200_000, 64, 512 << 10
PAIR = Line("A malloc and free", "ns")
ADDED = Line("Native memory at 512k: time added to a malloc and free", "ns", fraction=10)


def _pair_ns(lab: Lab, who: str) -> float:
    recording = lab.fresh(f"nativemem-{who}.jfr")
    flags = [] if who == BASELINE else [lab.agentpath(who, f"nativemem={INTERVAL}", recording)]
    arguments = map(str, (lab.tools / "libpairs.so", BATCHES, PAIRS, SIZE))
    with lab.jvm(
        f"nativemem-{who}", "--enable-native-access=ALL-UNNAMED", *flags, "Pairs", *arguments
    ) as jvm:
        jvm.finish()
    if who != BASELINE:
        due = BATCHES * PAIRS * SIZE / INTERVAL
        samples = samples_in(lab.convert(who, recording, "--nativemem"), "Pairs.run")
        check(0.85 < samples / due < 1.15, f"{who}: {samples} samples of {due:.0f} due")
        recording.unlink()  # the peer's has every free
    return int(jvm.expect(r"^median (\d+)")[1]) / PAIRS


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    times = {who: _pair_ns(lab, who) for who in order}
    return {
        who: {PAIR: ns} if who == BASELINE else {PAIR: ns, ADDED: ns - times[BASELINE]}
        for who, ns in times.items()
    }
