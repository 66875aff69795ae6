// release: 21
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import kiln.Labels;
import kiln.Span;

/**
 * Each line of input is a scene and a number, which unnamed virtual threads play. A method is always run under the
 * label, or in the span, that its name gives.
 */
public class LabelledVirtual {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final ExecutorService LASTING = Executors.newVirtualThreadPerTaskExecutor();
    static final LongAdder FIGURE = new LongAdder();
    static final LongAdder SECOND_FIGURE = new LongAdder();
    static volatile Object litter;

    static void compute() {
        for (long end = System.nanoTime() + 1_000_000; System.nanoTime() < end; ) {
            Thread.onSpinWait();
        }
        litter = new byte[100_000];
    }

    static void sleep(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }

    static void nap() {
        sleep(10);
    }

    static void passMonitor() {
        synchronized (MONITOR) {
            sleep(2);
        }
    }

    static void passLock() {
        LOCK.lock();
        try {
            sleep(4);
        } finally {
            LOCK.unlock();
        }
    }

    /** The figure counts the calls that had more than one carrier. */
    static void work() {
        Set<String> carriers = ConcurrentHashMap.newKeySet();
        for (Runnable step : List.<Runnable>of(
                 LabelledVirtual::nap, LabelledVirtual::passMonitor, LabelledVirtual::passLock)) {
            carriers.add(Thread.currentThread().toString());
            step.run();
            compute();
        }
        FIGURE.add(carriers.size() > 1 ? 1 : 0);
    }

    static void cart() {
        work();
    }

    static void pay() {
        work();
    }

    static void bare() {
        work();
    }

    static void serve() {
        for (int i = 0; i < 3; i++) {
            Labels.Scope outer = Labels.with("endpoint", "cart");
            Labels.Scope inner = Labels.with("endpoint", "pay");
            Span span = Span.start("pay");
            pay();
            span.close();
            inner.close();
            cart();
            outer.close();
            bare();
        }
    }

    static void stuck(CountDownLatch labelled) {
        labelled.countDown();
        while (true) {
            LockSupport.park();
        }
    }

    static void stick(int count) throws InterruptedException {
        CountDownLatch labelled = new CountDownLatch(count);
        Runnable task = () -> {
            Labels.set("endpoint", "stuck");
            stuck(labelled);
        };
        for (int i = 0; i < count; i += 2) {
            Thread.startVirtualThread(task);
            LASTING.execute(task);
        }
        labelled.await();
    }

    static void slow() {
        sleep(1000);
    }

    static void quick() {
        sleep(5);
    }

    /** The figures are the time of the slow ones, and of all that took a second, as any may on a busy machine. */
    static void request(int number) {
        boolean isSlow = number % 100 == 0;
        Labels.set("endpoint", isSlow ? "slow" : "quick");
        Labels.set("trace", "t" + number);
        long start = System.nanoTime();
        Span span = Span.start(isSlow ? "slow" : "quick");
        if (isSlow) {
            slow();
        } else {
            quick();
        }
        span.close();
        long took = System.nanoTime() - start;
        FIGURE.add(isSlow ? took : 0);
        SECOND_FIGURE.add(took >= 1_000_000_000 ? took : 0);
    }

    static void play(String scene, int count) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        if (scene.equals("stick")) {
            stick(count);
            return;
        }
        for (int i = 0; i < count; i++) {
            int number = i;
            threads.add(Thread.startVirtualThread(scene.equals("serve") ? LabelledVirtual::serve : () -> request(number)));
            if (i % 50 == 49) {
                sleep(1);
            }
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.out.println("ready");
        for (Scanner words = new Scanner(System.in, "UTF-8"); words.hasNext(); ) {
            play(words.next(), words.nextInt());
            System.out.println("> " + FIGURE.sumThenReset() + " " + SECOND_FIGURE.sumThenReset());
        }
    }
}
