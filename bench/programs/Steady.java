import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

/** The same mix of work over and over. The arguments: how much of it `planted` does, and how many callers vary. */
public final class Steady {
    private static final Random RANDOM = new Random();
    private static volatile long sink;
    private static int plantedSteps;

    private Steady() {}

    private static void index() {
        Map<String, Integer> counts = new HashMap<>();
        for (int i = 0; i < 150; i++) {
            counts.merge(Integer.toString(RANDOM.nextInt(60)), 1, Integer::sum);
        }
        sink += counts.size();
    }

    private static void rank() {
        List<Integer> scores = new ArrayList<>();
        for (int i = 0; i < 60; i++) {
            scores.add(RANDOM.nextInt());
        }
        Collections.sort(scores);
        sink += scores.get(0);
    }

    private static void render() {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < 80; i++) {
            text.append("<td>").append(RANDOM.nextLong()).append("</td>");
        }
        sink += text.toString().hashCode();
    }

    private static void schedule() {
        TreeMap<Integer, Integer> slots = new TreeMap<>();
        for (int i = 0; i < 50; i++) {
            slots.put(RANDOM.nextInt(1000), i);
        }
        sink += slots.firstKey();
    }

    private static void planted() {
        long x = sink;
        for (int i = 0; i < plantedSteps; i++) {
            x = x * 31 + (x >>> 7);
        }
        sink = x;
    }

    private static void left(int depth) {
        serve(depth - 1);
    }

    private static void right(int depth) {
        serve(depth - 1);
    }

    private static void serve(int depth) {
        if (depth == 0) {
            index();
            rank();
            planted();
            render();
            schedule();
        } else if (RANDOM.nextBoolean()) {
            left(depth);
        } else {
            right(depth);
        }
    }

    public static void main(String[] arguments) {
        plantedSteps = Integer.parseInt(arguments[0]);
        int depth = Integer.parseInt(arguments[1]);
        for (long round = 0; ; round++) {
            serve(depth);
            if (round == 30_000) { // by now `serve` too has been compiled for good
                System.out.println("ready");
            }
        }
    }
}
