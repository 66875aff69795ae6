import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.locks.ReentrantLock;

/** For each line "NUMBER KIND MILLIS" of its input, four threads fight for a lock; it prints "NUMBER TURNS NANOS". */
public final class Contended {
    private static final int THREADS = 4;
    private static final Object MONITOR = new Object();
    private static final ReentrantLock UNFAIR = new ReentrantLock();
    private static final ReentrantLock FAIR = new ReentrantLock(true);
    private static volatile boolean going;
    private static long turns;
    private static long shared;

    private static long work(long seed) {
        for (int i = 0; i < 100; i++) {
            seed = (seed ^ seed >>> 29) * 0x9e3779b97f4a7c15L + 1;
        }
        return seed;
    }

    private static void inside(long own) {
        shared = work(shared + own);
        turns++;
    }

    private static void fight(ReentrantLock lock, int depth) {
        if (depth > 0) {
            fight(lock, depth - 1);
            return;
        }
        for (long own = 1; going; own = work(own)) {
            if (lock == null) {
                synchronized (MONITOR) {
                    inside(own);
                }
            } else {
                lock.lock();
                try {
                    inside(own);
                } finally {
                    lock.unlock();
                }
            }
        }
    }

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split(" ");
            ReentrantLock lock = words[1].equals("monitor") ? null : words[1].equals("fair") ? FAIR : UNFAIR;
            Thread[] threads = new Thread[THREADS];
            turns = 0;
            going = true;
            long start = System.nanoTime();
            for (int i = 0; i < THREADS; i++) {
                threads[i] = new Thread(() -> fight(lock, 30));
                threads[i].start();
            }
            Thread.sleep(Long.parseLong(words[2]));
            going = false;
            for (Thread thread : threads) {
                thread.join();
            }
            System.out.println(words[0] + " " + turns + " " + (System.nanoTime() - start));
        }
    }
}
