import java.util.concurrent.locks.LockSupport;

/** Parked THREADS: parks that many until its input ends, then prints the sum of their lifetimes in nanoseconds. */
public final class Parked {
    private static void idle() {
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws Exception {
        long[] births = new long[Integer.parseInt(args[0])];
        for (int i = 0; i < births.length; i++) {
            Thread thread = new Thread(Parked::idle, "parked-" + i);
            thread.setDaemon(true);
            thread.start();
            births[i] = System.nanoTime();
        }
        System.out.println("ready");
        System.in.read();
        long now = System.nanoTime();
        long lifetimes = 0;
        for (long birth : births) {
            lifetimes += now - birth;
        }
        System.out.println("lifetimes " + lifetimes);
    }
}
