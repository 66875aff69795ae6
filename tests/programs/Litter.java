/** Allocates 100 MB of garbage, and ends. */
public final class Litter {
    static volatile byte[] latest;

    public static void main(String[] args) {
        System.out.println("ready");
        for (int i = 0; i < 100_000; i++) {
            latest = new byte[1000];
        }
    }
}
