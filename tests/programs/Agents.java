import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.function.ToLongFunction;

/** Gives agents their commands as the attach mechanism would, but at the cost of a call. */
public class Agents {
    static {
        System.loadLibrary("Agents");
    }

    static native int command(String library, String options);

    /** The bytes that malloc has handed out and not got back. */
    static native long allocated();

    /** Obeys lines "LIBRARY OPTIONS" until its input ends, and answers each. */
    static void serve() throws Exception {
        serve(word -> allocated());
    }

    /** A line of one word goes to `other`. */
    static void serve(ToLongFunction<String> other) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ", 2);
            System.out.println("answer " + (words.length == 2 ? command(words[0], words[1]) : other.applyAsLong(line)));
        }
    }
}
