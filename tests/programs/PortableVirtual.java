// release: 21

import java.util.concurrent.locks.LockSupport;

/** A virtual thread that parks and computes in turn below twenty frames, new ones each time, and soon compiled. */
public final class PortableVirtual implements Runnable {
    static volatile long sink;

    static void compute() {
        for (int i = 0; i < 20000; i++) sink += i;
    }

    static void below(int depth) {
        if (depth > 1) {
            below(depth - 1);
            return;
        }
        for (int i = 0; i < 4; i++) {
            LockSupport.parkNanos(1_000_000);
            compute();
        }
    }

    @Override
    public void run() {
        for (int i = 0; i < 300; i++) {
            below(20);
            if (i % 100 == 50) System.gc();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread.startVirtualThread(new PortableVirtual()).join();
    }
}
