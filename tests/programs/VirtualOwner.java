// release: 21
import java.util.concurrent.CountDownLatch;

/** A virtual thread parks while it holds a monitor, for which another waits. Others only park. */
public class VirtualOwner {
    static final CountDownLatch NEVER = new CountDownLatch(1);
    static final CountDownLatch HELD = new CountDownLatch(1);

    static void park() {
        try {
            NEVER.await();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static synchronized void hold() {
        try {
            VirtualOwner.class.wait(1); // gives it a monitor, as contention does
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
        HELD.countDown();
        park();
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 100; i++) {
            Thread.ofVirtual().name("bystander").start(VirtualOwner::park);
        }
        Thread.ofVirtual().name("owner").start(VirtualOwner::hold);
        HELD.await();
        System.out.println("ready");
        System.in.read();
        Thread.ofPlatform().daemon().name("waiter").start(VirtualOwner::hold);
        System.in.readAllBytes();
    }
}
