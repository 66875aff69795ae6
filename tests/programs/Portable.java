import java.io.File;
import java.util.concurrent.locks.LockSupport;

/** Has a thread for each kind of event, named as the method that it repeats. Creates the file "ready". */
public final class Portable {
    static final Object MONITOR = new Object();
    static volatile Object kept;

    static native void call(char what);

    static void burn() {
        call('b');
        LockSupport.parkNanos(200_000);
    }

    static void handle() {
        call('s');
        LockSupport.parkNanos(200_000);
    }

    static void allocate() throws InterruptedException {
        kept = new long[8000];
        Thread.sleep(2);
    }

    static void enter() throws InterruptedException {
        synchronized (MONITOR) {
            Thread.sleep(20);
        }
        Thread.sleep(1);
    }

    static void collect() throws InterruptedException {
        Thread.sleep(400);
        System.gc();
    }

    static void repeat(String name) throws InterruptedException {
        for (;;) {
            switch (name) {
            case "burn": burn(); break;
            case "handle": handle(); break;
            case "allocate": allocate(); break;
            case "enter": enter(); break;
            case "collect": collect(); break;
            case "park": LockSupport.park(); break;
            default: call(name.charAt(0));
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.loadLibrary("Portable");
        for (String name : "burn handle allocate enter enter collect park malloc contend contend doze".split(" ")) {
            new Thread(name) {
                @Override
                public void run() {
                    try {
                        repeat(name);
                    } catch (InterruptedException unexpected) {
                        throw new AssertionError(unexpected);
                    }
                }
            }.start();
        }
        Thread.sleep(500);
        new File("ready").createNewFile();
    }
}
