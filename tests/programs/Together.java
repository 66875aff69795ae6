import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Computes, allocates, keeps, waits for a monitor and calls malloc, each in a method of its own. */
public final class Together
{
    private static final Object LOCK = new Object();
    private static final List<Object> KEPT = new ArrayList<>();
    private static volatile Object sink;
    private static volatile long sum;

    private Together()
    {
    }

    private static void compute()
    {
        for (int i = 0; i < 50_000_000; i++) {
            sum = i;
        }
    }

    private static void allocate()
    {
        for (int i = 0; i < 10_000; i++) {
            sink = new long[1000];
        }
    }

    private static void keep()
    {
        for (int i = 0; i < 2000; i++) {
            KEPT.add(new int[2000]);
        }
    }

    private static void reserve()
    {
        for (int i = 0; i < 8; i++) {
            KEPT.add(ByteBuffer.allocateDirect(2 << 20));
        }
    }

    private static void await()
    {
        synchronized (LOCK) {
            sum++;
        }
    }

    public static void main(String[] arguments) throws InterruptedException
    {
        Thread waiter = new Thread(Together::await);
        synchronized (LOCK) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED) {
                Thread.yield();
            }
            compute();
            Thread.sleep(200);
        }
        waiter.join();
        allocate();
        keep();
        reserve();
        System.gc();
    }
}
