import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

/** Threads that wait for locks, pools and a slow server of their own, beside near misses. It ends with its input. */
public class Stalls {
    static final Object[] MONITORS = {new Object(), new Object()};
    static final ReentrantLock LOCK = new ReentrantLock();
    static final Semaphore SMALL_POOL = new Semaphore(1);
    static final Semaphore LARGE_POOL = new Semaphore(8);
    static ServerSocket server;
    static Socket line;

    interface Step {
        void run() throws Exception;
    }

    static void sleepUnderLock() throws InterruptedException {
        synchronized (MONITORS[0]) {
            Thread.sleep(30);
        }
    }

    static void sleepOutsideLock() throws InterruptedException {
        synchronized (MONITORS[1]) {
            MONITORS[1].notify();
        }
        Thread.sleep(30);
    }

    static void readUnderLock() throws IOException {
        LOCK.lock();
        try {
            line.getInputStream().read();
        } finally {
            LOCK.unlock();
        }
    }

    static void use(Semaphore pool) throws InterruptedException {
        Thread.sleep(30);
        pool.release();
    }

    static void useSmallPool() throws InterruptedException {
        SMALL_POOL.acquire();
        use(SMALL_POOL);
    }

    static void useLargePool() throws InterruptedException {
        LARGE_POOL.acquire();
        use(LARGE_POOL);
    }

    /** The server never answers. */
    static void callServer() throws IOException {
        String address = "http://127.0.0.1:" + server.getLocalPort() + "/";
        try (InputStream in = URI.create(address).toURL().openConnection(java.net.Proxy.NO_PROXY).getInputStream()) {
            in.read();
        }
    }

    static void start(int threads, Step step) {
        for (int i = 0; i < threads; i++) {
            Thread thread = new Thread(() -> {
                try {
                    while (true) {
                        step.run();
                    }
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
            });
            thread.setDaemon(true);
            thread.start();
        }
    }

    public static void main(String[] args) throws Exception {
        InetAddress loopback = InetAddress.getByName("127.0.0.1");
        server = new ServerSocket(0, 50, loopback);
        line = new Socket(loopback, server.getLocalPort());
        Socket other = server.accept();
        start(1, () -> {
            Thread.sleep(30);
            other.getOutputStream().write(0);
        });
        start(4, Stalls::sleepUnderLock);
        start(1, Stalls::sleepOutsideLock);
        start(4, Stalls::readUnderLock);
        start(4, Stalls::useSmallPool);
        start(2, Stalls::useLargePool);
        start(10, Stalls::callServer);
        // The near miss of a remote call: these wait on a socket too, for their clients' next requests.
        CountDownLatch called = new CountDownLatch(10);
        start(10, () -> {
            InputStream requests = server.accept().getInputStream();
            requests.read();
            called.countDown();
            while (requests.read() >= 0) {
                continue;
            }
        });
        called.await();
        System.out.println("ready");
        new BufferedReader(new InputStreamReader(System.in)).readLine();
    }
}
