/** The template of Fleeting's classes. */
final class Gen0000 implements Runnable {
    static volatile long sink;

    static void burn0000() {
        long x = "text-a".length();
        for (long end = System.nanoTime() + 20_000_000; System.nanoTime() < end;) {
            for (int i = 0; i < 5000; i++) x = x * 31 + (x >>> 7);
        }
        sink = x;
    }

    public void run() {
        burn0000();
    }
}
