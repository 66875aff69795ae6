import one.profiler.AsyncProfiler;

/** PeerPages LIBRARY FOLDER: has async-profiler write one profile as pages and as collapsed stacks. */
public final class PeerPages {
    private static volatile String text;

    private PeerPages() {}

    public static void main(String[] args) throws Exception {
        Thread.currentThread().setName("it's \\ <b>");
        AsyncProfiler profiler = AsyncProfiler.getInstance(args[0]);
        profiler.execute("start,event=itimer,interval=1ms,threads");
        for (int i = 0; i < 100000; i++) {
            text = String.format("%d", i);
        }
        profiler.stop();
        profiler.execute("collapsed,threads,file=" + args[1] + "/a.collapsed");
        profiler.execute("flamegraph,threads,file=" + args[1] + "/a.html");
        profiler.execute("flamegraph,threads,reverse,file=" + args[1] + "/reversed.html");
    }
}
