/** After a line of input, asks for a safepoint that the JVM cannot reach for many minutes. */
public class NoSafepoint {
    static volatile long sink;

    /** C2 puts no poll in a counted loop under the serial collector. */
    static long spin(int outer, int inner) {
        long value = 1;
        for (int i = 0; i < outer; i++) {
            for (int j = 0; j < inner; j++) {
                value = value * 31 + (value >>> 7) + j;
            }
        }
        return value;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 20_000; i++) {
            sink += spin(10, 100);
        }
        System.out.println("ready");
        System.in.read();
        Thread spinner = new Thread(() -> sink += spin(1_000_000, 1_000_000));
        spinner.start();
        Thread.sleep(200);
        System.out.println("collecting");
        System.gc();
        System.out.println("collected");
    }
}
