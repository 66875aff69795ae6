import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/** Waits for locks as each line of its input says, and answers "done NAME=NANOSECONDS ..." with its own times. */
public final class Locks {
    interface Task {
        void run() throws Exception;
    }

    /** Runs a task under some lock. */
    interface Guard {
        void around(Task task) throws Exception;
    }

    static final class Slow { }
    static final class Busy { }
    static final class Brief { }
    static final class Mailbox { }
    static final class Stuck { }
    static final class Hot { }

    private static final Map<String, AtomicLong> TIMES = new ConcurrentHashMap<>();
    private static volatile long sink;
    private static CountDownLatch release;
    private static List<Thread> stuck;

    private static void add(String name, long nanos) {
        TIMES.computeIfAbsent(name, key -> new AtomicLong()).addAndGet(nanos);
    }

    private static Thread start(String name, Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private static void join(List<Thread> threads) throws InterruptedException {
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static void awaitAsleep(Thread thread) throws InterruptedException {
        do {
            Thread.sleep(1);
        } while (thread.getState() == Thread.State.RUNNABLE);
    }

    private static Guard monitor(Object object) {
        return task -> {
            synchronized (object) {
                task.run();
            }
        };
    }

    private static Guard lock(Lock lock) {
        return task -> {
            lock.lock();
            try {
                task.run();
            } finally {
                lock.unlock();
            }
        };
    }

    private static Guard permit(Semaphore semaphore) {
        return task -> {
            semaphore.acquire();
            task.run();
            semaphore.release();
        };
    }

    private static void nap(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    private static void compute(long millis) {
        for (long end = System.nanoTime() + millis * 1000000; System.nanoTime() < end;) {
            for (int i = 0; i < 1000; i++) {
                sink += i;
            }
        }
    }

    private static void queue(String name, Guard guard) throws Exception {
        long[] times = new long[2];
        Task won = () -> times[1] = System.nanoTime();
        times[0] = System.nanoTime();
        guard.around(won);
        add(name, times[1] - times[0]);
    }

    /** Each time, a thread NAME-waiter waits while NAME-owner does the work. */
    private static Thread contend(String name, int times, Guard holding, Guard waiting, Task work) {
        return start(name + "-owner", () -> {
            for (int i = 0; i < times; i++) {
                List<Thread> waiter = new ArrayList<>();
                holding.around(() -> {
                    waiter.add(start(name + "-waiter", () -> queue(name, waiting)));
                    awaitAsleep(waiter.get(0));
                    work.run();
                });
                join(waiter);
            }
        });
    }

    private static Thread contend(String name, int times, Guard guard, Task work) {
        return contend(name, times, guard, guard, work);
    }

    /** Idle until it is notified; only then does it wait for the lock. */
    private static Thread reenter() {
        Mailbox mailbox = new Mailbox();
        return start("reentry-owner", () -> {
            long[] woke = new long[1];
            Thread waiter = start("reentry-waiter", () -> {
                synchronized (mailbox) {
                    mailbox.wait();
                    woke[0] = System.nanoTime();
                }
            });
            while (waiter.getState() != Thread.State.WAITING) {
                Thread.sleep(1);
            }
            long notified;
            synchronized (mailbox) {
                Thread.sleep(500);
                mailbox.notify();
                notified = System.nanoTime();
                nap(700);
            }
            waiter.join();
            add("reentry", woke[0] - notified);
        });
    }

    private static void kinds() throws Exception {
        start("idle-queue", () -> new LinkedBlockingQueue<Object>().take());
        start("idle-latch", () -> new CountDownLatch(1).await());
        ReentrantReadWriteLock shared = new ReentrantReadWriteLock();
        List<Thread> owners = new ArrayList<>();
        owners.add(contend("monitor", 2, monitor(new Slow()), () -> nap(400)));
        owners.add(contend("changing", 1, monitor(new Busy()), () -> {
            nap(400);
            compute(400);
        }));
        owners.add(contend("reentrant", 1, lock(new ReentrantLock()), () -> {
            nap(400);
            compute(400);
        }));
        owners.add(contend("written", 2, lock(shared.writeLock()), lock(shared.readLock()), () -> nap(400)));
        owners.add(contend("stamped", 2, lock(new StampedLock().asWriteLock()), () -> nap(400)));
        owners.add(contend("semaphore", 2, permit(new Semaphore(1)), () -> nap(400)));
        owners.add(contend("brief", 200, monitor(new Brief()), () -> nap(2)));
        owners.add(reenter());
        join(owners);
    }

    /** Two threads wait until "release". */
    private static void block() throws Exception {
        release = new CountDownLatch(1);
        stuck = new ArrayList<>();
        CountDownLatch blocked = new CountDownLatch(2);
        Task work = () -> {
            blocked.countDown();
            release.await();
        };
        stuck.add(contend("stuck-monitor", 1, monitor(new Stuck()), work));
        stuck.add(contend("stuck-lock", 1, lock(new ReentrantLock()), work));
        blocked.await();
    }

    /** Threads that do next to nothing under two locks, for good. */
    private static void churn() {
        for (Guard guard : new Guard[] {monitor(new Hot()), lock(new ReentrantLock(true))}) {
            for (int i = 0; i < 3; i++) {
                start("hot", () -> {
                    while (true) {
                        guard.around(Thread::yield);
                    }
                });
            }
        }
    }

    /** Each waits once, after its last Java frame, to tell those who join it that it has ended. */
    private static void endings() throws Exception {
        for (int i = 0; i < 400; i++) {
            Thread ending = new Thread(() -> { }, "ending");
            synchronized (ending) {
                ending.start();
                nap(1);
            }
            ending.join();
        }
    }

    public static void main(String[] args) throws Exception {
        /* So that no class is loaded in a timed wait. */
        contend("warm", 1, lock(new ReentrantLock(true)), () -> { }).join();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            TIMES.clear();
            if (line.equals("kinds")) {
                kinds();
            } else if (line.equals("block")) {
                block();
            } else if (line.equals("release")) {
                release.countDown();
                join(stuck);
            } else if (line.equals("churn")) {
                churn();
            } else if (line.equals("endings")) {
                endings();
            }
            System.out.println("done " + TIMES.toString().replaceAll("[{},]", ""));
        }
    }
}
