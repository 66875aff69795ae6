import java.io.File;
import java.lang.management.ManagementFactory;
import java.util.concurrent.ThreadLocalRandom;

/** Recurses at random, DEPTH deep, until the file `end` exists, and prints the CPU time. Serves {@link Agents}. */
public class Maze {
    static int left(int depth) {
        return turn(depth) + 1;
    }

    static int right(int depth) {
        return turn(depth) + 2;
    }

    static int turn(int depth) {
        if (depth <= 0) {
            Hazards.spin();
            return 0;
        }
        return ThreadLocalRandom.current().nextBoolean() ? left(depth - 2) : right(depth - 2);
    }

    public static void main(String[] args) throws Exception {
        Thread walker = new Thread(() -> {
            for (int i = 0; i % 100 != 0 || !new File("end").exists(); i++) {
                turn(Integer.parseInt(args[0]));
            }
            System.out.println("cpu " + ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime());
        }, "maze");
        walker.setDaemon(true);
        walker.start();
        Agents.serve();
    }
}
