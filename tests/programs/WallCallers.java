import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads that sleep at one sp and pc under three callers: long under idle, then under thirty and ten in turn.
 * Each reports the time under each, as "THREAD CALLER".
 */
public final class WallCallers {
    private static final int IDLE_MS = 700;
    private static final int ROUNDS = 25;

    private interface Pause {
        void take(int millis) throws Exception;
    }

    private WallCallers() {}

    private static void idle(Pause pause) throws Exception {
        pause.take(IDLE_MS);
    }

    private static void thirty(Pause pause) throws Exception {
        pause.take(30);
    }

    private static void ten(Pause pause) throws Exception {
        pause.take(10);
    }

    private static void start(String name, Pause pause) {
        Measure.start(name, () -> {
            long begin = System.nanoTime();
            idle(pause);
            long woke = System.nanoTime();
            long underTen = 0;
            for (int i = 0; i < ROUNDS; i++) {
                thirty(pause);
                long between = System.nanoTime();
                ten(pause);
                underTen += System.nanoTime() - between;
            }
            long end = System.nanoTime();
            Measure.report(name + " idle", woke - begin);
            Measure.report(name + " thirty", end - woke - underTen);
            Measure.report(name + " ten", underTen);
        });
    }

    /** The reads have no timeout, which would be on the stack and tell them apart. */
    private static void startReader(ServerSocket server) throws Exception {
        InputStream input = new Socket(server.getInetAddress(), server.getLocalPort()).getInputStream();
        Socket feed = server.accept();
        feed.setTcpNoDelay(true);
        start("read", millis -> input.read());
        Measure.start("feeder", () -> {
            for (int i = 0; i <= 2 * ROUNDS; i++) {
                Thread.sleep(i == 0 ? IDLE_MS : i % 2 == 1 ? 30 : 10);
                feed.getOutputStream().write(0);
            }
        });
    }

    public static void main(String[] arguments) throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Measure.serve(() -> {
                for (int i = 0; i < 4; i++) {
                    start("park", millis -> LockSupport.parkNanos(millis * Measure.MS));
                    start("sleep", millis -> Thread.sleep(millis));
                    startReader(server);
                    Thread.sleep(7);
                }
            });
        }
    }
}
