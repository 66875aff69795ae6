import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Prints the least CPU time, in picoseconds, of a call of `work` in any of 40 batches of the given size. */
public class Called {
    static volatile int seed = 1;

    static int work(int value) {
        return value * 31 + seed;
    }

    static int batch(int calls) {
        int value = 0;
        for (int i = 0; i < calls; i++) {
            value = work(value);
        }
        return value;
    }

    public static void main(String[] arguments) throws InterruptedException {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        int calls = Integer.parseInt(arguments[0]);
        long least = Long.MAX_VALUE;
        for (int round = 0; round < 40; round++) {
            long start = clock.getCurrentThreadCpuTime();
            seed = batch(calls);
            least = Math.min(least, clock.getCurrentThreadCpuTime() - start);
            Thread.sleep(20);
        }
        System.out.println("call " + least * 1000 / calls);
    }
}
