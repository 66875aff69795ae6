import java.io.BufferedReader;
import java.io.InputStreamReader;

/** For each line of input, runs the task that it names: events in known numbers, or known dispatch. */
public final class Counted {
    static volatile long sink;

    interface Shape {
        int sides();
    }

    static final class Triangle implements Shape {
        public int sides() {
            return 3;
        }
    }

    static final class Square implements Shape {
        public int sides() {
            return 4;
        }
    }

    static final class Pentagon implements Shape {
        public int sides() {
            return 5;
        }
    }

    private Counted() {}

    static native void once();

    static native void fault();

    static native boolean nap(boolean byPoll);

    static native int settle();

    static native int tid();

    static void step(String task) {
        if (task.equals("calls")) {
            once();
        } else if (task.equals("faults")) {
            fault();
        } else if (!nap(task.equals("naps"))) {
            System.out.println("interrupted");
        }
    }

    static void often(String task) {
        for (int i = 0; i < 150; i++) {
            step(task);
        }
    }

    static void seldom(String task) {
        for (int i = 0; i < 50; i++) {
            step(task);
        }
    }

    static int dispatch(Shape[] shapes) {
        int sum = 0;
        for (Shape shape : shapes) {
            sum += shape.sides();
        }
        return sum;
    }

    static void run(String task) {
        if (!task.equals("dispatch")) {
            often(task);
            seldom(task);
            return;
        }
        Shape[] shapes = new Shape[3000];
        for (int i = 0; i < shapes.length; i++) {
            shapes[i] = i % 3 == 0 ? new Triangle() : i % 3 == 1 ? new Square() : new Pentagon();
        }
        for (long end = Measure.cpu() + 300 * Measure.MS; Measure.cpu() < end; ) {
            for (int i = 0; i < 100; i++) {
                sink += dispatch(shapes);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.loadLibrary("Counted");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        once();
        fault();
        nap(true);
        System.out.println("main " + tid() + " " + settle());
        System.out.println("ready");
        for (String task; (task = input.readLine()) != null; ) {
            if (task.equals("thread")) {
                Thread worker = new Thread(() -> run("calls"));
                worker.start();
                worker.join();
            } else {
                run(task);
            }
            System.out.println("done " + System.nanoTime());
        }
    }
}
