package kiln;

import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * What the jar and the agent know of each other (src/agent/api/bridges.c). A jar and an agent of different
 * releases meet here, so nothing in it, or in the layout of {@link Board}, may change or go.
 */
final class Bridge {
    /** Null until an agent has connected. */
    static volatile Board board;

    /** The agent looks through the virtual threads only if this is set. */
    static volatile boolean hasVirtualThreads;

    static {
        try {
            // An agent that comes later searches the loaded classes only when this has changed.
            System.setProperty("jvm.kiln.api", Long.toString(System.nanoTime()));
        } catch (SecurityException denied) {
            // Only an agent that is here already can be found.
        }
        findAgent();
    }

    private Bridge() {}

    /** The JVM looks for a native method in its agents too. */
    static boolean findAgent() {
        try {
            if (board == null) {
                hello();
            }
        } catch (UnsatisfiedLinkError absent) {
            return false;
        }
        return board != null;
    }

    /** The agent calls this when it has bound the native methods, and may repeat it. */
    private static synchronized void connect(ByteBuffer memory) {
        if (board == null) {
            board = new Board(memory);
        }
    }

    /** The agent calls this as a session begins, with each thread-local value of each thread. */
    private static void offer(Object value) {
        if (value instanceof ThreadLabels) {
            ((ThreadLabels) value).catchUp(board);
        }
    }

    /** And then this. */
    private static void begin() {
        board.catchUp();
    }

    private static native void hello();

    static native byte[] execute(String command) throws IOException;

    static native void span(long threadId, long startNanos, long endNanos, String tag);

    static native void labelLost();
}
