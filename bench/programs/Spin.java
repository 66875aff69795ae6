import java.util.Arrays;
import java.util.Scanner;

/**
 * For each line "ID FRAMES MILLIS" of input, reads the clock in a loop below that many frames. A sample shows
 * as a gap between two readings. Answers "ID MEDIAN_GAP_NS GAPS RUNNING_NS".
 *
 * <p>The JIT must be told not to inline outer and spin, and to inline middle and inner.
 */
public final class Spin {
    /** Longer than a reading and shorter than any signal's delivery. */
    private static final long LEAST_GAP_NS = 1000;
    /** A longer gap means that the thread lost its processor. */
    private static final long PREEMPTED_NS = 500_000;

    private static final long[] gaps = new long[1 << 20];

    private static int spin(long nanos) {
        int found = 0;
        long last = System.nanoTime();
        for (long end = last + nanos; last < end; ) {
            long now = System.nanoTime();
            // No branch: one that the warm-up never took would deoptimise the loop at the first sample.
            gaps[found & (gaps.length - 1)] = now - last;
            found += (int) ((LEAST_GAP_NS - (now - last)) >>> 63);
            last = now;
        }
        return found;
    }

    private static int outer(int frames, long nanos) {
        return middle(frames - 1, nanos);
    }

    private static int middle(int frames, long nanos) {
        return inner(frames - 1, nanos);
    }

    private static int inner(int frames, long nanos) {
        return frames > 1 ? outer(frames - 1, nanos) : spin(nanos);
    }

    private static void measure(String id, int frames, long nanos) {
        int count = outer(frames, nanos);
        long[] found = Arrays.copyOf(gaps, count);
        long running = nanos - Arrays.stream(found).filter(gap -> gap > PREEMPTED_NS).sum();
        Arrays.sort(found);
        System.out.println(id + " " + (count > 0 ? found[count / 2] : 0) + " " + count + " " + running);
    }

    public static void main(String[] args) {
        new Thread(() -> {
            for (int i = 0; i < 50_000; i++) {
                outer(9, i % 8 * 200);
            }
            System.out.println("ready");
            for (Scanner input = new Scanner(System.in); input.hasNext(); ) {
                measure(input.next(), input.nextInt(), input.nextLong() * 1_000_000);
            }
        }, "spinner").start();
    }
}
