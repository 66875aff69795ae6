// release: 21
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/** Virtual threads queue for a monitor and a lock, and time their waits for the monitor. */
public final class LocksVirtual {
    static final class Turnstile { }

    private static final Turnstile TURNSTILE = new Turnstile();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final AtomicLong WAITED = new AtomicLong();

    private static void pass() {
        long start = System.nanoTime();
        synchronized (TURNSTILE) {
            WAITED.addAndGet(System.nanoTime() - start);
            LOCK.lock();
            try {
                Thread.sleep(30);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            } finally {
                LOCK.unlock();
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 40; i++) {
            threads.add(Thread.ofVirtual().start(LocksVirtual::pass));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("waited " + WAITED.get());
    }
}
