import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

/** Measures what a profiler costs those who only stand by. Answers each line; most go to {@link Agents}. */
public class Bystanders {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final AtomicLong LONGEST_PAUSE = new AtomicLong();

    static void inMonitor(Runnable work) {
        synchronized (MONITOR) {
            work.run();
        }
    }

    static void inLock(Runnable work) {
        LOCK.lock();
        work.run();
        LOCK.unlock();
    }

    static void below(int depth, Runnable work) {
        if (depth == 0) {
            work.run();
        } else {
            below(depth - 1, work);
        }
    }

    /** The CPU time that a very deep thread takes from asking for a lock to its sleep, and from there to having it. */
    static String handOver(Consumer<Runnable> guard) throws Exception {
        long[] before = new long[15], after = new long[before.length];
        for (int i = 0; i < before.length; i++) {
            long[] times = new long[3];
            Runnable note = () -> times[2] = THREADS.getCurrentThreadCpuTime();
            Thread waiter = new Thread(null, () -> below(15_000, () -> {
                times[0] = THREADS.getCurrentThreadCpuTime();
                guard.accept(note);
            }), "waiter", 16 << 20);
            guard.accept(() -> {
                waiter.start();
                while (waiter.getState() == Thread.State.RUNNABLE
                       || times[1] != (times[1] = THREADS.getThreadCpuTime(waiter.getId()))) {
                    LockSupport.parkNanos(5_000_000);
                }
            });
            waiter.join();
            before[i] = times[1] - times[0];
            after[i] = times[2] - times[1];
        }
        Arrays.sort(before);
        Arrays.sort(after);
        return before[before.length / 2] + " " + after[after.length / 2];
    }

    /** The nanoseconds of a virtual thread's switch, in the best of many short runs. */
    static long switches() throws Exception {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        Object factory = Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        long[] best = {Long.MAX_VALUE};
        Thread thread = ((ThreadFactory) factory).newThread(() -> {
            for (int run = 0; run < 400; run++) {
                long began = System.nanoTime();
                for (int i = 0; i < 500; i++) {
                    Thread.yield();
                }
                best[0] = Math.min(best[0], (System.nanoTime() - began) / 500);
            }
        });
        thread.start();
        thread.join();
        return best[0];
    }

    /** Loads so many, then has a thread ask for one safepoint after another. */
    static int libraries(int count) throws Exception {
        Path plugin = Paths.get(System.getProperty("java.library.path"), "libPlugin.so");
        for (int i = 0; i < count; i++) {
            System.load(Files.copy(plugin, Paths.get("lib" + i + ".so").toAbsolutePath()).toString());
        }
        Thread ticker = new Thread(() -> {
            for (long last = System.nanoTime(); ; LockSupport.parkNanos(1_000_000)) {
                Thread.getAllStackTraces();
                LONGEST_PAUSE.accumulateAndGet(-last + (last = System.nanoTime()), Math::max);
            }
        });
        ticker.setDaemon(true);
        ticker.start();
        return count;
    }

    static Object obey(String word, String rest) throws Exception {
        switch (word) {
        case "handover":
            return handOver(rest.equals("monitor") ? Bystanders::inMonitor : Bystanders::inLock);
        case "switches":
            return switches();
        case "libraries":
            return libraries(Integer.parseInt(rest));
        case "pause":
            return LONGEST_PAUSE.getAndSet(0);
        default:
            return Agents.command(word, rest);
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println("answer " + obey(line.split(" ")[0], line.substring(line.indexOf(' ') + 1)));
        }
    }
}
