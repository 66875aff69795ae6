// release: 21

/** A virtual thread that computes below twenty frames, and now and then parks, which freezes them. */
public final class Virtual {
    static volatile int parks;

    static void compute() {
        for (;; parks++) {
            for (int i = 0; i < 500; i++) Known.apartRoot();
            java.util.concurrent.locks.LockSupport.parkNanos(100_000);
        }
    }

    static void below(int depth) {
        if (depth > 1) {
            below(depth - 1);
        } else {
            compute();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread.ofVirtual().start(() -> below(20));
        Thread.sleep(1000);
        while (parks < 3) Thread.sleep(10);
    }
}
