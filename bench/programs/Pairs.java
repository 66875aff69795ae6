import java.util.Arrays;

/** Pairs LIBRARY BATCHES PAIRS SIZE: prints the CPU time of the median batch of malloc and free. */
public class Pairs {
    static native long run(int count, int size);

    @SuppressWarnings("restricted")
    public static void main(String[] arguments) {
        System.load(arguments[0]);
        long[] times = new long[Integer.parseInt(arguments[1])];
        for (int i = 0; i < times.length; i++) {
            times[i] = run(Integer.parseInt(arguments[2]), Integer.parseInt(arguments[3]));
        }
        Arrays.sort(times);
        System.out.println("median " + times[times.length / 2]);
    }
}
