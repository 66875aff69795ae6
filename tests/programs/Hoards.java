import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

/** With "leaks", keeps heap and native memory in four ways each, or with "leaks mended" leaks no heap;
 * with "churn" or "calm", makes garbage. */
public class Hoards {
    static final int ROUNDS = 16;
    static final List<Object> KEPT = new ArrayList<>();
    static final Object[] RECENT = new Object[120];
    static final Deflater[] OPEN = new Deflater[4];
    static int next;
    static volatile Object sink;

    static void leak() {
        KEPT.add(new byte[20_000]);
    }

    static void cache() {
        RECENT[next++ % RECENT.length] = new byte[40_000];
    }

    static void loadOnce() {
        KEPT.add(new byte[20_000]);
    }

    static void drop() {
        sink = new byte[20_000];
    }

    static void leakNative() {
        KEPT.add(new Deflater());
    }

    static void cacheNative(int turn) {
        if (OPEN[turn % OPEN.length] != null) {
            OPEN[turn % OPEN.length].end();
        }
        OPEN[turn % OPEN.length] = new Deflater();
    }

    static void loadNativeOnce() {
        KEPT.add(new Deflater());
    }

    static void dropNative() {
        new Deflater().end();
    }

    static void leaks(boolean mended) throws InterruptedException {
        for (int i = 0; i < 40; i++) {
            loadNativeOnce();
        }
        for (int i = 0; i < 400; i++) {
            loadOnce();
        }
        // The rounds are most of the run, however long it took to get here.
        long pause = Math.max(60, java.lang.management.ManagementFactory.getRuntimeMXBean().getUptime() / 4);
        for (int round = 0; round < ROUNDS; round++) {
            for (int i = 0; i < 40; i++) {
                if (!mended) {
                    leak();
                }
                cache();
                drop();
            }
            for (int i = 0; i < 4; i++) {
                leakNative();
                cacheNative(i);
                dropNative();
            }
            System.gc();
            Thread.sleep(pause);
        }
    }

    /** Each object lives just long enough to be copied. */
    static void churn(Object[] ring, int count) {
        for (int i = 0; i < count; i++) {
            ring[i % ring.length] = new int[4];
        }
    }

    public static void main(String[] args) throws InterruptedException {
        if (args[0].equals("leaks")) {
            leaks(args.length > 1);
        } else if (args[0].equals("churn")) {
            churn(new Object[400_000], 6_000_000);
        } else {
            churn(new Object[10], 1_000_000);
            Thread.sleep(Math.max(500, java.lang.management.ManagementFactory.getRuntimeMXBean().getUptime() * 2));
        }
    }
}
