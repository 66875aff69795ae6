import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * For each line "KIND N", asks for N safepoints while one thread does what holds them up, beside threads that
 * stop at once. "windows N" works inside and outside N windows.
 */
public class Stragglers {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final int POWERS = System.getProperty("java.version").startsWith("1.") ? 700_000 : 3_000_000;
    static volatile boolean going;
    static volatile int rounds;
    static volatile double sink;
    static long[] huge;

    static native boolean openPager();

    static native void touchPage(byte[] bytes);

    static native void supplyPage(int millis);

    static native int mark(boolean open);

    static void copy(int length) {
        System.arraycopy(huge, 0, huge, 1, length);
    }

    static double powers(int count) {
        double sum = 0;
        for (int i = 0; i < count; i++) {
            sum += Math.pow(i, 1.37);
        }
        return sum;
    }

    static void sleep(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static Thread start(String name, Runnable step) {
        Thread thread = new Thread(() -> {
            while (going) {
                step.run();
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void holdUp(Runnable step, int safepoints) throws InterruptedException {
        going = true;
        Thread culprit = start("culprit", () -> {
            rounds++;
            step.run();
        });
        Thread prompt = start("prompt", () -> sink++);
        for (int i = 0; i < safepoints; i++) {
            for (int before = rounds; rounds == before;) {
                sleep(1);
            }
            sleep(2);
            THREADS.findMonitorDeadlockedThreads();
        }
        going = false;
        culprit.join();
        prompt.join();
    }

    static void spin(long nanos) {
        for (long end = THREADS.getCurrentThreadCpuTime() + nanos; THREADS.getCurrentThreadCpuTime() < end;) {
            sink += powers(500);
        }
    }

    static void inside() {
        spin(30_000_000);
    }

    static void outside() {
        spin(30_000_000);
    }

    static String windows(int count) {
        int before = mark(false);
        long nanos = 0;
        for (int i = 0; i < count; i++) {
            outside();
            long start = System.nanoTime();
            mark(true);
            inside();
            mark(false);
            nanos += System.nanoTime() - start;
        }
        return (mark(false) - before - 1000) / 1001 + " " + nanos;
    }

    static String run(String kind, int count) throws InterruptedException {
        if (kind.equals("copy")) {
            holdUp(() -> copy(huge.length - 1), count);
        } else if (kind.equals("pow")) {
            holdUp(() -> sink = powers(POWERS), count);
        } else if (kind.equals("page")) {
            holdUp(() -> touchPage(new byte[64]), count);
        } else {
            return windows(count);
        }
        return "";
    }

    public static void main(String[] arguments) throws Exception {
        System.loadLibrary("Stragglers");
        huge = new long[Integer.getInteger("words", 100)];
        for (int i = 0; i < 12000; i++) {
            copy(50);
            sink += powers(20);
        }
        boolean paging = openPager();
        Thread pager = new Thread(() -> {
            while (paging) {
                supplyPage(100);
            }
        }, "pager");
        Thread sleeper = new Thread(() -> sleep(1_000_000), "sleeper");
        for (Thread thread : new Thread[] {pager, sleeper}) {
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("ready " + paging);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split(" ");
            System.out.println("done " + run(words[0], Integer.parseInt(words[1])));
        }
    }
}
