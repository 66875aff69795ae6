/** Computes for a second and a half, for other recorders to sample. */
public final class JfrBusy {
    private static volatile long sink;

    private JfrBusy() {}

    private static void compute(int depth) {
        if (depth > 0) {
            compute(depth - 1);
        }
        for (int i = 0; i < 100_000; i++) {
            sink += i;
        }
    }

    private static void work() {
        for (long end = System.nanoTime() + 1_500_000_000L; System.nanoTime() < end; ) {
            compute(5);
        }
    }

    public static void main(String[] arguments) {
        new Thread(JfrBusy::work, "busy-\u00e9\u4e16").start();
    }
}
