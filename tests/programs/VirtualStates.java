// release: 21
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** VirtualStates CASE...: virtual threads that stay in known states. "ready" is printed once they are in them. */
public final class VirtualStates {
    private static final Object MONITOR = new Object();
    private static final CountDownLatch CONNECTED = new CountDownLatch(1);

    /** A class's initialiser pins on every JDK. */
    private static final class Settings {
        static {
            idle();
        }

        static void use() { }
    }

    private static void idle() {
        for (;;) {
            LockSupport.park();
        }
    }

    private static void enter() {
        synchronized (MONITOR) {
            idle();
        }
    }

    private static void hog() {
        for (;;) {
            Measure.spin(Measure.MS);
        }
    }

    private static void starve() {
        idle();
    }

    private static Thread start(String name, Measure.Task task) {
        return Thread.ofVirtual().name(name).start(() -> {
            try {
                task.run();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        });
    }

    private static Thread settle(Thread thread) throws InterruptedException {
        while (thread.getState() == Thread.State.RUNNABLE) {
            Thread.sleep(1);
        }
        return thread;
    }

    private static void read() throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket silent = new Socket(server.getInetAddress(), server.getLocalPort())) {
            CONNECTED.countDown();
            silent.getInputStream().read();
        }
    }

    /** Needs to have just one free carrier. */
    private static void queue() throws InterruptedException {
        Thread starved = settle(start("starved", VirtualStates::starve));
        CountDownLatch mounted = new CountDownLatch(1);
        start("hog", () -> {
            mounted.countDown();
            hog();
        });
        mounted.await();
        LockSupport.unpark(starved);
        start("unborn", VirtualStates::idle);
    }

    private static void churn() {
        Semaphore room = new Semaphore(2000);
        for (long i = 0; ; i++) {
            room.acquireUninterruptibly();
            start("short-" + i, () -> {
                Thread.sleep(1);
                room.release();
            });
        }
    }

    private static void begin(String word) throws Exception {
        switch (word) {
            case "pinned" -> settle(start("pinned", () -> Settings.use()));
            case "blocked" -> {
                settle(Measure.daemon("holder", VirtualStates::enter));
                settle(start("blocked", VirtualStates::enter));
            }
            case "reading" -> {
                Thread reader = start("reading", VirtualStates::read);
                CONNECTED.await();
                settle(reader);
            }
            case "queued" -> queue();
            case "churn" -> Measure.daemon("churn", VirtualStates::churn);
            default -> {
                Thread last = null;
                for (int i = Integer.parseInt(word); i > 0; i--) {
                    last = start("", VirtualStates::idle);
                }
                settle(last);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (String word : arguments) {
            begin(word);
        }
        System.out.println("ready");
        System.in.read();
    }
}
