import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/**
 * Links, and so verifies, every class of the JDK whose name begins with the first argument. Then runs javac on the
 * other arguments, if there are any.
 */
public class Verified {
    static Path baseModule() throws Exception {
        Path jar = Paths.get(System.getProperty("java.home"), "lib", "rt.jar");
        return Files.exists(jar)
                ? FileSystems.newFileSystem(jar, (ClassLoader) null).getPath("/")
                : FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules/java.base");
    }

    public static void main(String[] arguments) throws Exception {
        Path root = baseModule();
        int linked = 0;
        try (Stream<Path> files = Files.walk(root.resolve(arguments[0]))) {
            for (Object file : files.map(root::relativize).toArray()) {
                String name = file.toString().replace('/', '.');
                if (name.endsWith(".class")) {
                    Class.forName(name.substring(0, name.length() - 6), false, null).getDeclaredMethods();
                    linked++;
                }
            }
        }
        System.out.println("linked " + linked);
        if (arguments.length > 1) {
            String[] rest = Arrays.copyOfRange(arguments, 1, arguments.length);
            System.exit(ToolProvider.getSystemJavaCompiler().run(null, null, null, rest));
        }
    }
}
