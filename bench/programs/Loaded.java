import java.lang.management.ClassLoadingMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.stream.Stream;

/**
 * Loaded CLASSES MILLIS: loads and links the JDK's own classes until it has that many. For each byte of input
 * it then spends that much CPU time in work.
 */
public final class Loaded {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static volatile long sink;

    private static void load(Path file) {
        String name = file.subpath(2, file.getNameCount()).toString().replace('/', '.');
        try {
            // Reflection links the class, as use would, without running its initialiser.
            Class.forName(name.substring(0, name.lastIndexOf('.')), false, Loaded.class.getClassLoader())
                    .getDeclaredConstructors();
        } catch (ClassNotFoundException | LinkageError e) {
            sink++;
        }
    }

    private static void work(long millis) {
        for (long end = THREADS.getCurrentThreadCpuTime() + millis * 1_000_000;
                THREADS.getCurrentThreadCpuTime() < end; ) {
            for (int i = 0; i < 10_000; i++) {
                sink++;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        ClassLoadingMXBean classes = ManagementFactory.getClassLoadingMXBean();
        int wanted = Integer.parseInt(args[0]);
        try (Stream<Path> all = Files.walk(FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules"))) {
            // Flight Recorder's classes stay out, or its own start would find them loaded.
            Iterator<Path> files = all.filter(file -> file.toString().endsWith(".class")
                    && !file.toString().contains("jfr")).iterator();
            while (classes.getLoadedClassCount() < wanted) {
                load(files.next());
            }
        }
        work(200);
        System.out.println("ready");
        while (System.in.read() >= 0) {
            work(Long.parseLong(args[1]));
            System.out.println("worked");
        }
    }
}
