/** Splits its time 60:30:10 among three counted loops, compiled before it says that it is ready. */
public final class CpuSplit {
    private static final long[] SPENT = new long[3];

    private CpuSplit() {}

    private static long sixty(long x, int count) {
        for (int i = 0; i < count; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    private static long thirty(long x, int count) {
        for (int i = 0; i < count; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    private static long ten(long x, int count) {
        for (int i = 0; i < count; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    /** The volatile field keeps each loop between its two readings of the clock. */
    private static long round(int tenth) {
        long first = Measure.cpu();
        Measure.sink = sixty(Measure.sink, 6 * tenth);
        long second = Measure.cpu();
        Measure.sink = thirty(Measure.sink, 3 * tenth);
        long third = Measure.cpu();
        Measure.sink = ten(Measure.sink, tenth);
        long end = Measure.cpu();
        SPENT[0] += second - first;
        SPENT[1] += third - second;
        SPENT[2] += end - third;
        return end - first;
    }

    /** The arguments are the number of rounds and the milliseconds of each. */
    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 12_000; i++) {
            round(40);
        }
        int probe = 1_000_000;
        int tenth = (int) (probe * Long.parseLong(arguments[1]) * Measure.MS / round(probe));
        java.util.Arrays.fill(SPENT, 0);
        Measure.serve(() -> {
            for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
                round(tenth);
            }
            Measure.report("sixty", SPENT[0]);
            Measure.report("thirty", SPENT[1]);
            Measure.report("ten", SPENT[2]);
        });
    }
}
