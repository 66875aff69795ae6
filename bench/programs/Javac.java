import java.lang.management.ManagementFactory;
import javax.tools.ToolProvider;

/**
 * Javac ARGUMENT...: compiles on a thread named javac, all of whose life is below Thread.run, and prints that
 * thread's CPU time in nanoseconds.
 */
public final class Javac {
    public static void main(String[] args) {
        new Thread(() -> {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, args) != 0) {
                System.exit(1);
            }
            System.out.println("cpu " + ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime());
        }, "javac").start();
    }
}
