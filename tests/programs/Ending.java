/** Uses 100 ms of CPU time and says so. Then it returns, calls System.exit, or stays to work for each line. */
public final class Ending {
    private Ending() {}

    private static void work() {
        Measure.burn(100 * Measure.MS);
    }

    public static void main(String[] arguments) throws Exception {
        work();
        System.out.println("ready");
        if (arguments[0].equals("exit")) {
            System.exit(7);
        }
        while (arguments[0].equals("stay") && System.in.read() >= 0) {
            work();
            System.out.println("worked");
        }
    }
}
