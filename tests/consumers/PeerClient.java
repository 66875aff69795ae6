import one.profiler.AsyncProfiler;
import one.profiler.Counter;
import one.profiler.Span;

/** Drives the library that it is given, or else the JVM's agent, through async-profiler's jar. */
public class PeerClient {
    static volatile long sink;

    static void check(boolean condition, Object what) {
        if (!condition) {
            throw new AssertionError(what);
        }
    }

    static void spin(AsyncProfiler profiler) {
        for (long wanted = profiler.getSamples() + 30; profiler.getSamples() < wanted; ) {
            for (int i = 0; i < 1_000_000; i++) {
                sink++;
            }
        }
    }

    static void first(AsyncProfiler profiler) {
        spin(profiler);
    }

    static void second(AsyncProfiler profiler) {
        spin(profiler);
    }

    static void refused(AsyncProfiler profiler, String command, Class<?> wanted) {
        try {
            check(false, profiler.execute(command));
        } catch (Exception failure) {
            check(failure.getClass() == wanted, failure);
        }
    }

    public static void main(String[] arguments) throws Exception {
        AsyncProfiler profiler = arguments.length > 0 ? AsyncProfiler.getInstance(arguments[0]) : AsyncProfiler.getInstance();
        System.out.println("version " + profiler.getVersion() + ".");
        if (profiler.execute("status").startsWith("Profiling is running")) {
            System.out.println("running already");
            profiler.stop();
        }
        refused(profiler, "stop", IllegalStateException.class);
        refused(profiler, "start,interval=x", IllegalArgumentException.class);
        profiler.start("cpu", 1_000_000);
        first(profiler);
        profiler.stop();
        profiler.resume("cpu", 1_000_000);
        second(profiler);
        refused(profiler, "file=/nonexistent/a.html", java.io.IOException.class);
        check(profiler.execute("stop").startsWith("Profiling stopped after"), "stop");
        String both = profiler.dumpCollapsed(Counter.SAMPLES);
        check(both.contains("PeerClient.first") && both.contains("PeerClient.second"), both);
        check(profiler.dumpCollapsed(Counter.TOTAL).contains("000000\n"), "total");
        check(profiler.dumpTraces(0).contains("[ 0] ") && profiler.dumpFlat(5).contains("percent"), "text");
        check(profiler.dumpOtlp(Counter.TOTAL).length > 100, "otlp");
        check(profiler.execute("file=dumped.html").equals("OK"), "file");

        profiler.execute("start,event=wall,interval=2ms,filter");
        Thread other = new Thread(() -> spin(profiler), "other");
        profiler.addThread(Thread.currentThread());
        first(profiler);
        profiler.removeThread(Thread.currentThread());
        other.start();
        while (other.isAlive()) {
            profiler.addThread(other);
            other.join(10);
        }
        for (String line : profiler.execute("stop,collapsed,threads").split("\n")) {
            check(line.startsWith("[other ") || line.startsWith("[main ") && !line.contains("join"), line);
        }

        profiler.execute("start,event=cpu,interval=1ms,file=spans.jfr");
        long start = Span.start();
        first(profiler);
        Span.end(start, "first");
        start = Span.start();
        second(profiler);
        Span.endIfProfiled(start, "second");
        profiler.stop();
        check(Span.start() == 0, "a span after the session");
    }
}
