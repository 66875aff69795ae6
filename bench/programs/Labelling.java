import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.function.IntConsumer;
import kiln.Labels;
import kiln.Span;

/** Prints the CPU time, in picoseconds, of each use of kiln.jar in the median of its batches. */
public final class Labelling {
    private static final int BATCHES = 41;
    private static final int CALLS = 200_000;
    /** As long as W3C's trace ids. */
    private static final String[] IDS = new String[256];
    /** Keeps the compiler from merging the calls. */
    private static volatile int seen;

    private static void set(int calls) {
        for (int i = 0; i < calls; i++) {
            Labels.set("trace", IDS[i + seen & 255]);
        }
    }

    private static void scope(int calls) {
        for (int i = 0; i < calls; i++) {
            Labels.Scope scope = Labels.with("trace", IDS[i & 255]);
            i += seen;
            scope.close();
        }
    }

    private static void span(int calls) {
        for (int i = 0; i < calls; i++) {
            Span span = Span.start("request");
            i += seen;
            span.close();
        }
    }

    private static void time(String name, IntConsumer batch) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long[] times = new long[BATCHES];
        Labels.clear();
        Labels.set("endpoint", "/cart");
        for (int round = 0; round < BATCHES; round++) {
            long start = clock.getCurrentThreadCpuTime();
            batch.accept(CALLS);
            times[round] = clock.getCurrentThreadCpuTime() - start;
        }
        Arrays.sort(times);
        System.out.println(name + " " + times[BATCHES / 2] * 1000 / CALLS);
    }

    public static void main(String[] arguments) {
        Arrays.setAll(IDS, i -> String.format("%032x", i * 0x9e3779b97f4a7c15L));
        time("set", Labelling::set);
        time("scope", Labelling::scope);
        time("span", Labelling::span);
    }
}
