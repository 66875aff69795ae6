package kiln;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;

/**
 * Starts and stops profiling in this JVM. The first call loads kiln's agent, unless the JVM has it already.
 * There is one session at a time, whoever started it.
 *
 * <p>Each method throws {@link IllegalArgumentException} for an option that is refused,
 * {@link IllegalStateException} for a command that cannot be carried out now, and {@link IOException} for
 * output that was not written whole.
 */
public final class Kiln {
    private Kiln() {}

    /** Starts a session with agent options, such as {@code "event=cpu,wall=50ms"}; {@code ""} samples CPU. */
    public static void start(String options) throws IOException {
        execute("start," + options);
    }

    /** Ends the session, and finishes the file that it was started with, if any. It can still be dumped. */
    public static void stop() throws IOException {
        execute("stop");
    }

    /** Ends the session, and writes its profile in the format of the file's extension. */
    public static void stop(Path file) throws IOException {
        execute("stop," + fileOption(file));
    }

    /** Writes the profile so far in the format of the file's extension. A running session goes on. */
    public static void dump(Path file) throws IOException {
        execute("dump," + fileOption(file));
    }

    /** Returns the profile so far as text, by options such as {@code "collapsed,group-by=endpoint"}. */
    public static String dump(String options) throws IOException {
        return execute("dump," + options);
    }

    /** Runs any agent string, and returns whatever of its answer has no file to go to. */
    public static String execute(String command) throws IOException {
        return new String(executeForBytes(command), StandardCharsets.UTF_8);
    }

    /** As {@link #execute}, for a binary format: {@code "dump,pprof"}. */
    public static byte[] executeForBytes(String command) throws IOException {
        if (command.indexOf(0) >= 0) {
            throw new IllegalArgumentException("the command has a NUL character; leave it out");
        }
        Library.load();
        return Bridge.execute(command);
    }

    /** Whether a session is running. This loads nothing. */
    public static boolean isProfiling() {
        Board board = Bridge.board;
        return board != null && board.session() != 0;
    }

    private static String fileOption(Path file) {
        String name = file.toString();
        if (name.indexOf(',') >= 0) {
            throw new IllegalArgumentException("a comma ends an option; choose another name than " + name);
        }
        return "file=" + name.replace("%", "%%");
    }
}
