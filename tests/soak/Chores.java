import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntUnaryOperator;
import java.util.zip.Deflater;
import kiln.Labels;
import kiln.Span;

/** What takes the ground from under a profiler. Each method is one round, and checks its own result. */
final class Chores {
    static final byte[] LEAF = bytesOf("Chores$Leaf");
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle CONSTANT = SITE.dynamicInvoker();
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final Object[] KEPT = new Object[2000];
    static int redefinitions, constant;
    static long inMonitor, inLock;

    /** The class that is copied, unloaded, redefined and traced. */
    public static final class Leaf implements IntUnaryOperator {
        static int step(int value) {
            return value + "text-a".length() - 5;
        }

        @Override
        public int applyAsInt(int rounds) {
            int done = 0;
            for (int i = 0; i < rounds; i++) {
                done = step(done);
            }
            return done;
        }
    }

    static final class Loader extends ClassLoader {
        IntUnaryOperator leaf() throws Exception {
            return (IntUnaryOperator) defineClass(null, LEAF, 0, LEAF.length).getConstructor().newInstance();
        }
    }

    static byte[] bytesOf(String name) {
        try (DataInputStream in = new DataInputStream(Chores.class.getResourceAsStream(name + ".class"))) {
            byte[] bytes = new byte[in.available()];
            in.readFully(bytes);
            return bytes;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static int random(int bound) {
        return ThreadLocalRandom.current().nextInt(bound);
    }

    static void heat(IntUnaryOperator leaf, int calls) {
        for (int i = 0; i < calls; i++) {
            Hazards.check(leaf.applyAsInt(500) == 500, "a wrong sum");
        }
    }

    /** Each copy is compiled, and its code freed with it. */
    static void unload() throws Exception {
        for (int i = 0; i < 5; i++) {
            heat(new Loader().leaf(), 100);
        }
        if (random(8) == 0) {
            System.gc();
        }
    }

    static void retransform() throws Exception {
        String text = new String(LEAF, StandardCharsets.ISO_8859_1);
        text = text.replace("text-a", redefinitions++ % 2 == 0 ? "text-b" : "text-a");
        Churn.redefine(Leaf.class, text.getBytes(StandardCharsets.ISO_8859_1));
        Churn.instrumentation.retransformClasses(Leaf.class);
    }

    /** Runs the class that the one above replaces. */
    static void leaves() {
        heat(new Leaf(), 300);
    }

    static int constantBelow(int depth, boolean change) throws Throwable {
        if (depth > 0) {
            return constantBelow(depth - 1, change);
        }
        if (change) {
            SITE.setTarget(MethodHandles.constant(int.class, ++constant));
        }
        return (int) CONSTANT.invokeExact();
    }

    /** Invalidates compiled code that has many frames on this stack. */
    static void deoptimise() throws Throwable {
        for (int i = 0; i <= 3000; i++) {
            Hazards.check(constantBelow(20, i == 3000) == constant, "a stale constant");
        }
    }

    static void threads() throws Exception {
        Hazards.shortThreads();
        Thread.currentThread().setName("threads-" + random(1000));
    }

    static void nativeThreads() {
        Hazards.nativeThreads();
    }

    static void plugins() {
        Hazards.plugins();
    }

    static void faults() {
        Hazards.faults();
    }

    static void children() throws Exception {
        Hazards.check(Hazards.forks(), "fork failed");
    }

    static void contend() {
        synchronized (MONITOR) {
            long before = inMonitor++;
            Hazards.spin();
            Hazards.check(inMonitor == before + 1, "two threads in a monitor");
        }
        LOCK.lock();
        long before = inLock++;
        Hazards.spin();
        Hazards.check(inLock == before + 1, "two threads in a lock");
        LOCK.unlock();
    }

    static void locks() {
        for (int i = 0; i < 30; i++) {
            contend();
        }
    }

    static void allocate() {
        for (int i = 0; i < 200; i++) {
            KEPT[random(KEPT.length)] = i % 2 == 0 ? new byte[random(8000)] : new Object[random(500)];
        }
        Hazards.garbage = new long[100_000];
        new Deflater().end();
    }

    static void labelled(Runnable work) {
        Labels.Scope scope = Labels.with("request", "r" + random(100_000));
        Span span = Span.start("span");
        work.run();
        span.close();
        scope.close();
    }

    static void labels() {
        labelled(() -> Maze.turn(random(200)));
    }

    /** Leaves its carrier at the bottom and on the way up, so that frames are frozen and thawed in parts. */
    static int descend(int depth) {
        if (depth == 0) {
            labelled(Chores::contend);
            LockSupport.parkNanos(random(3_000_000));
            return 0;
        }
        int below = descend(depth - 1);
        if (depth % 16 == 0) {
            Hazards.garbage = new byte[2000];
            Thread.yield();
        }
        return below + 1;
    }

    static void virtual() throws Exception {
        ExecutorService executor =
            (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        List<Future<Integer>> results = new ArrayList<>();
        for (int i = 0; i < 30; i++) {
            int depth = 2 * i;
            results.add(executor.submit(() -> descend(depth)));
        }
        for (int i = 0; i < results.size(); i++) {
            Hazards.check(results.get(i).get() == 2 * i, "a wrong depth");
        }
        executor.shutdown();
    }
}
