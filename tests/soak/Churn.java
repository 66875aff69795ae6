import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Has a thread repeat each method of {@link Chores} that an argument names, and obeys lines of input. The first wrong
 * result ends the JVM with status 1.
 */
public class Churn {
    static final Map<String, AtomicLong> ROUNDS = new ConcurrentHashMap<>();
    static final ReentrantReadWriteLock WORKING = new ReentrantReadWriteLock(true);
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static void redefine(Class<?> which, byte[] bytes) throws Exception {
        instrumentation.redefineClasses(new ClassDefinition(which, bytes));
    }

    /** Rests in proportion to its work, so that few chores want a processor at once, however busy the machine. */
    static void repeat(Method chore, AtomicLong rounds) throws Exception {
        while (true) {
            WORKING.readLock().lock();
            long began = System.nanoTime();
            chore.invoke(null);
            long millis = Math.min((System.nanoTime() - began) / 1_000_000 + 1, 500);
            rounds.incrementAndGet();
            WORKING.readLock().unlock();
            Thread.sleep(ThreadLocalRandom.current().nextLong(2 * millis * Integer.getInteger("rest", 6)));
        }
    }

    static void fail(Thread thread, Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    static void start(String name) throws Exception {
        Method chore = Chores.class.getDeclaredMethod(name);
        AtomicLong rounds = ROUNDS.computeIfAbsent(name, key -> new AtomicLong());
        Thread thread = new Thread(() -> {
            try {
                repeat(chore, rounds);
            } catch (Exception failure) {
                fail(null, failure);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    static Object obey(String line) {
        switch (line) {
        case "pause": // returns when each chore has finished its round
            WORKING.writeLock().lock();
            System.gc();
            return 0;
        case "resume":
            WORKING.writeLock().unlock();
            return 0;
        case "rounds":
            return new TreeMap<>(ROUNDS);
        case "unloaded":
            return ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount();
        case "allocated":
            Hazards.trim();
            return Agents.allocated();
        default:
            return Agents.command(System.getProperty("agent"), line);
        }
    }

    public static void main(String[] names) throws Exception {
        System.loadLibrary("Hazards");
        Thread.setDefaultUncaughtExceptionHandler(Churn::fail);
        for (String name : names) {
            start(name);
        }
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("answer ready");
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println("answer " + obey(line));
        }
    }
}
