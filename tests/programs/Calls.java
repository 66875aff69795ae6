import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Properties;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** Makes known calls at each line of its input, or for each argument, and times some of them itself. */
public class Calls implements Comparable<Calls> {
    static final Semaphore entered = new Semaphore(0);
    static final Semaphore released = new Semaphore(0);
    static volatile long sink;
    static long inside;

    static class Base {
        Base(Object part) {}
    }

    static class Built extends Base {
        Built(boolean fails) {
            super(fails ? new Base(null) : new Built());
            if (fails) {
                throw new IllegalStateException();
            }
        }

        Built() {
            super(null);
        }
    }

    static class Late {
        static void call() {}
    }

    static class Loader extends ClassLoader {
        final boolean strict;

        Loader(boolean strict) {
            super(null);
            this.strict = strict;
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (strict && !name.equals("java.lang.Object")) {
                throw new ClassNotFoundException(name);
            }
            return super.loadClass(name, resolve);
        }

        Class<?> define(String path) throws Exception {
            byte[] bytes = Files.readAllBytes(Paths.get(path));
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    @SuppressWarnings("removal")
    static class Guard extends SecurityManager {
        static void install() {
            System.setSecurityManager(new Guard());
        }

        @Override
        public void checkPackageAccess(String name) {}

        @Override
        public void checkPermission(java.security.Permission permission) {}
    }

    static native void absent();

    static void counted() {
        sink++; // line: counted
    }

    static void counted(int overload) {}

    static void first() {
        counted(); // line: first
    }

    static void second() {
        counted();
    }

    static int loopsToStart(int left) {
        do {
            left--;
        } while (left > 0);
        return left;
    }

    synchronized long chooses(int key, double unused) {
        switch (key) {
            case 0:
                return 10;
            case 1:
                throw new IllegalStateException();
            case 2:
                synchronized (entered) {
                    return 12; // line: chooses
                }
            default:
                return -1;
        }
    }

    @Override
    public int compareTo(Calls other) {
        return 0;
    }

    static void shapes() {
        Calls calls = new Calls();
        long sum = loopsToStart(50) + ((Comparable<Calls>) calls).compareTo(calls);
        for (int key = 0; key < 4; key++) {
            try {
                sum += calls.chooses(key, 0);
                sum += new Built(key == 0).hashCode() * 0;
            } catch (IllegalStateException e) {
                sum += 100;
            }
        }
        new Properties().getProperty("key");
        System.out.println("sum " + sum + " " + Thread.holdsLock(calls));
    }

    static void burn(long ns) {
        for (long end = System.nanoTime() + ns; System.nanoTime() < end; ) {
            for (int i = 0; i < 1000; i++) {
                sink++;
            }
        }
    }

    static void request(long ns) {
        long start = System.nanoTime();
        burn(ns);
        inside = System.nanoTime() - start;
    }

    static void requests() {
        for (int i = 0; i < 40; i++) {
            long start = System.nanoTime();
            request(i % 10 == 0 ? 80_000_000 : 10_000);
            long outside = System.nanoTime() - start;
            System.out.println("took " + inside + " " + outside);
        }
        burn(150_000_000);
    }

    static void hold() {
        entered.release();
        released.acquireUninterruptibly();
    }

    static void pairs(int count) {
        for (int i = 0; i < count; i++) {
            first();
            second();
        }
    }

    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    static void churn() {
        for (int round = 0; ; round++) {
            pairs(20);
            LockSupport.parkNanos(200_000);
            try {
                sink += round % 100 == 0 ? overflow(0) : 0;
            } catch (StackOverflowError e) {
                sink++;
            }
        }
    }

    static void startChurning() throws Exception {
        try {
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, (Runnable) Calls::churn);
        } catch (NoSuchMethodException e) {
            Thread thread = new Thread(Calls::churn);
            thread.setDaemon(true);
            thread.start();
        }
    }

    static void obey(String[] words) throws Exception {
        switch (words[0]) {
            case "pairs":
                pairs(Integer.parseInt(words[1]));
                counted(0);
                break;
            case "shapes":
                shapes();
                break;
            case "requests":
                requests();
                break;
            case "churn":
                startChurning();
                startChurning();
                break;
            case "guard":
                Guard.install();
                break;
            case "late":
                Late.call();
                break;
            case "hold":
                new Thread(Calls::hold).start();
                entered.acquire();
                break;
            case "release":
                released.release();
                for (Thread thread : Thread.getAllStackTraces().keySet()) {
                    if (thread.getName().startsWith("Thread-")) {
                        thread.join();
                    }
                }
                break;
            default: // load or sandbox, and a class file
                Class<?> loaded = new Loader(words[0].equals("sandbox")).define(words[1]);
                System.out.println("result " + loaded.getMethod("run", int.class).invoke(null, 3));
        }
        System.out.println("done");
    }

    public static void main(String[] arguments) throws Exception {
        for (String argument : arguments) {
            obey(argument.split(" "));
        }
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            obey(line.split(" "));
        }
    }
}
