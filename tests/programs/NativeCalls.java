import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Obeys lines "do FUNCTION N", which call NativeCalls.c, and those of Agents. */
public class NativeCalls {
    static native long call(String function, long argument);

    public static void main(String[] arguments) throws Exception {
        System.loadLibrary("NativeCalls");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("do")) {
                System.out.println("done " + call(words[1], Long.parseLong(words[2])));
            } else {
                System.out.println("answer " + Agents.command(words[0], words[1]));
            }
        }
    }
}
