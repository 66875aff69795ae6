/** The functions of native_work.c. */
final class NativeWork {
    static {
        System.loadLibrary("native_work");
    }

    private NativeWork() {}

    /** Runs threads named "native", unknown to the JVM, one after another. Returns their CPU time. */
    static native long burnInThreads(int count, long nanosEach);

    /** Sleeps once, then spins and sleeps in turn. Returns the share of the time that it spun. */
    static native double alternate(long firstSleepNanos, int rounds);
}
