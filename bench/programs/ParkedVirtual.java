import java.lang.reflect.Method;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/** ParkedVirtual THREADS: as Parked, with virtual threads that are 20 frames deep. */
public final class ParkedVirtual {
    private static final LongAdder BIRTHS = new LongAdder();

    private static void idle(int depth, CountDownLatch started) {
        if (depth > 1) {
            idle(depth - 1, started);
        }
        started.countDown();
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        int count = Integer.parseInt(args[0]);
        CountDownLatch started = new CountDownLatch(count);
        long first = System.nanoTime();
        for (int i = 0; i < count; i++) {
            start.invoke(null, (Runnable) () -> {
                BIRTHS.add(System.nanoTime() - first);
                idle(20, started);
            });
        }
        started.await();
        System.gc();
        System.out.println("ready");
        System.in.read();
        System.out.println("lifetimes " + ((System.nanoTime() - first) * count - BIRTHS.sum()));
    }
}
