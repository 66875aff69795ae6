import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import kiln.Kiln;
import kiln.Labels;
import kiln.Span;

/** Obeys lines of input. A method is always run under the label that its name gives. */
public class Labelled {
    static final Object LOCK = new Object();
    static final List<byte[]> KEPT = new ArrayList<>();
    static volatile long sink;
    static long traces;

    static void spin(long nanos) {
        for (long end = System.nanoTime() + nanos; System.nanoTime() < end; ) {
            sink++;
        }
    }

    static void work() {
        spin(5_000_000);
        KEPT.add(new byte[200_000]);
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

    static void brief() {
        spin(50_000);
    }

    static void slow() throws InterruptedException {
        spin(20_000_000);
        Thread.sleep(300);
    }

    static void stuck() {
        while (true) {
            LockSupport.park();
        }
    }

    static void blocked() {
        synchronized (LOCK) {
            sink++;
        }
    }

    static void round() {
        Labels.Scope outer = Labels.with("endpoint", "cart").and("trace", "t" + traces++);
        Labels.Scope inner = Labels.with("endpoint", "pay").and("state", "a=b;c\\ é😀");
        pay();
        inner.close();
        cart();
        outer.close();
        bare();
        for (int i = 0; i < 100; i++) {
            Span span = Span.start("brief");
            brief();
            span.close();
        }
    }

    static Thread thread(String endpoint, Runnable task) throws InterruptedException {
        CountDownLatch labelled = new CountDownLatch(1);
        Thread thread = new Thread(() -> {
            Labels.set("endpoint", endpoint);
            labelled.countDown();
            task.run();
        });
        thread.setDaemon(true);
        thread.start();
        labelled.await();
        return thread;
    }

    static void rounds() throws InterruptedException {
        Thread waiter;
        synchronized (LOCK) {
            waiter = thread("blocked", Labelled::blocked);
            Span span = Span.start("slow");
            slow();
            span.close();
        }
        waiter.join();
        for (int i = 0; i < 40; i++) {
            round();
            thread("fleeting", () -> {}).join();
        }
        Labels.with("huge", new String(new char[300])).close();
    }

    static String obey(String line) throws Exception {
        if (line.equals("rounds")) {
            rounds();
        } else if (line.equals("label")) {
            thread("stuck", Labelled::stuck);
        } else if (line.startsWith("write ")) {
            Kiln.dump(Paths.get(line.substring(6)));
        } else if (line.startsWith("load ")) {
            System.load(line.substring(5));
        } else {
            return Kiln.execute(line).replace('\n', '|');
        }
        return String.valueOf(Kiln.isProfiling());
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        for (java.util.Scanner lines = new java.util.Scanner(System.in, "UTF-8"); lines.hasNextLine(); ) {
            try {
                System.out.println("> " + obey(lines.nextLine()));
            } catch (java.io.IOException | RuntimeException failure) {
                System.out.println("> " + failure);
            }
        }
    }
}
