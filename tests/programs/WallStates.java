import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.Selector;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Threads that stay in one state each, but for "notified-later", which reports how long it was blocked. */
public final class WallStates {
    private static final Object HELD = new Object();
    private static final Object HELD_LATER = new Object();

    private WallStates() {}

    private static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) {
            Thread.sleep(1);
        }
    }

    private static void waitOn(Object monitor, long millis) throws InterruptedException {
        synchronized (monitor) {
            while (true) {
                monitor.wait(millis);
            }
        }
    }

    private static void parkForGood() {
        while (true) {
            LockSupport.park();
        }
    }

    private static Thread waiter(String name, Object monitor) throws InterruptedException {
        Thread thread = Measure.daemon(name, () -> waitOn(monitor, 0));
        await(thread, Thread.State.WAITING);
        return thread;
    }

    private static void startBlocked() throws InterruptedException {
        waiter("notified", HELD);
        waiter("passed-over", HELD);
        Thread timedOut = Measure.daemon("timed-out", () -> waitOn(HELD, 20));
        await(timedOut, Thread.State.TIMED_WAITING);
        CountDownLatch holding = new CountDownLatch(1);
        Measure.daemon("holder", () -> {
            synchronized (HELD) {
                HELD.notify(); // HotSpot takes the one that has waited longest
                holding.countDown();
                parkForGood();
            }
        });
        holding.await();
        await(timedOut, Thread.State.BLOCKED);
        await(Measure.daemon("entering", () -> waitOn(HELD, 0)), Thread.State.BLOCKED);
    }

    public static void main(String[] arguments) throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
            Selector selector = Selector.open();
            java.io.InputStream input = socket.getInputStream();
            Measure.daemon("reading", input::read);
            Measure.daemon("selecting", selector::select);
            Measure.daemon("sleeping", () -> Thread.sleep(1_000_000));
            Measure.daemon("parked", WallStates::parkForGood);
            waiter("waiting", new Object());
            waiter("notified-later", HELD_LATER);
            startBlocked();
            Thread.sleep(100);
            Measure.serve(() -> {
                Measure.start("running", () -> Measure.spin(600 * Measure.MS));
                Thread.sleep(300);
                synchronized (HELD_LATER) {
                    HELD_LATER.notify();
                    long begin = System.nanoTime();
                    Thread.sleep(400);
                    Measure.report("notified-later", System.nanoTime() - begin);
                }
            });
            Runtime.getRuntime().halt(0);
        }
    }
}
