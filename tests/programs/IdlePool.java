import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** A pool of 200 threads, of which one has work for so many milliseconds of CPU time. */
public final class IdlePool {
    private IdlePool() {}

    private static void serve(long milliseconds) {
        long end = Measure.cpu() + milliseconds * Measure.MS;
        while (Measure.cpu() < end) {
            for (int i = 0; i < 200_000; i++) {
                Measure.sink += i;
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        ThreadPoolExecutor pool = new ThreadPoolExecutor(200, 200, 1, TimeUnit.HOURS, new LinkedBlockingQueue<>());
        pool.prestartAllCoreThreads();
        pool.execute(() -> {
            serve(Long.parseLong(arguments[0]));
            System.exit(0);
        });
        Thread.currentThread().join();
    }
}
