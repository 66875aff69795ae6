import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;

/**
 * Code that does not last: Fleeting unload|redefine ROUNDS. Unloading makes a class GenNNNN for each round, whose
 * method burnNNNN is called from even or from odd as NNNN is, and has it unloaded before the next, which then takes
 * its memory. Redefining needs this class as a Java agent, and replaces Gen0000 while its method runs.
 */
public final class Fleeting extends ClassLoader {
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static String template() throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = Fleeting.class.getResourceAsStream("Gen0000.class")) {
            for (int next; (next = in.read()) >= 0;) bytes.write(next);
        }
        return new String(bytes.toByteArray(), StandardCharsets.ISO_8859_1);
    }

    static void even(Runnable generated) {
        generated.run();
    }

    static void odd(Runnable generated) {
        generated.run();
    }

    static void unload(String template, int round) throws Exception {
        String number = String.format("%04d", round);
        byte[] bytes = template.replace("0000", number).getBytes(StandardCharsets.ISO_8859_1);
        java.lang.reflect.Constructor<?> make =
            new Fleeting().defineClass("Gen" + number, bytes, 0, bytes.length).getDeclaredConstructor();
        make.setAccessible(true);
        if (round % 2 == 0) {
            even((Runnable) make.newInstance());
        } else {
            odd((Runnable) make.newInstance());
        }
    }

    public static void main(String[] arguments) throws Exception {
        String template = template();
        if (arguments[0].equals("redefine")) {
            Thread runner = new Thread(() -> { for (;;) even(new Gen0000()); }, "runner");
            runner.setDaemon(true);
            runner.start();
        }
        for (int round = 1; round <= Integer.parseInt(arguments[1]); round++) {
            if (arguments[0].equals("unload")) {
                unload(template, round);
            } else {
                String changed = template.replace("text-a", round % 2 == 0 ? "text-a" : "text-b");
                instrumentation.redefineClasses(
                    new ClassDefinition(Gen0000.class, changed.getBytes(StandardCharsets.ISO_8859_1)));
                Thread.sleep(10);
            }
            System.gc();
        }
        System.out.println("unloaded " + java.lang.management.ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
