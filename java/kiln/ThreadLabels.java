package kiln;

import java.nio.CharBuffer;

/**
 * One thread's labels. Between sessions they are only remembered. In a session the thread copies each change
 * to its slot of the {@link Board}, with no lock and no call of the agent.
 */
final class ThreadLabels {
    private static final char[] NO_CHARS = {};
    private static final String VIRTUAL_THREAD = "java.lang.VirtualThread";

    final Thread thread = Thread.currentThread();
    Label labels;

    /** Whoever brings the slot up to date holds the monitor. While this is the running session, only the thread does. */
    private volatile int session;
    private volatile boolean ended;
    private int slot;
    private int changes;
    private Label shown;
    /** The slot has the text of these, which begin with those that are shown. */
    private Label written;
    private CharBuffer text;
    private char[] scratch = NO_CHARS;

    ThreadLabels() {
        if (!Bridge.hasVirtualThreads && thread.getClass().getName().equals(VIRTUAL_THREAD)) {
            Bridge.hasVirtualThreads = true;
        }
    }

    void change(Label changed) {
        labels = changed;
        Board board = Bridge.board;
        int running = board == null ? 0 : board.session();
        if (running == 0) {
            return;
        }
        if (session != running) {
            catchUp(board);
        }
        if (slot != 0) {
            show(board, changed);
        } else if (changed != null) {
            Bridge.labelLost();
        }
    }

    /** From any thread. */
    synchronized void catchUp(Board board) {
        int running = board.session();
        if (session == running || ended) {
            return;
        }
        if (slot == 0 && (slot = board.claim(this)) != 0) {
            text = board.text(slot);
        }
        if (slot != 0 && thread.isAlive()) {
            show(board, labels);
        }
        session = running;
    }

    /** Whether its slot may go to another thread. */
    boolean leaveIfEnded() {
        if (!thread.isAlive()) {
            ended = true;
        }
        return ended;
    }

    /** A sample may come between any two stores, so the stamp never covers text that is being written. */
    private void show(Board board, Label wanted) {
        if (wanted != null && written != null && wanted.older == written.older && wanted.key == written.key) {
            showNewValue(board, wanted);
        } else {
            showAny(board, wanted);
        }
        shown = wanted;
    }

    /** The usual change, from one request to the next. */
    private void showNewValue(Board board, Label wanted) {
        int kept = Label.end(wanted.older);
        board.stamp(slot, ++changes << 16 | kept);
        int from = kept + 1 + wanted.key.length();
        makeRoom(wanted);
        spell(wanted.value, from);
        publish(board, wanted, from);
    }

    private void showAny(Board board, Label wanted) {
        Label kept = wanted;
        for (Label old = shown; kept != old; ) {
            if (Label.end(kept) >= Label.end(old)) {
                kept = kept.older;
            } else {
                old = old.older;
            }
        }
        int from = Label.end(kept);
        if (kept != shown) {
            board.stamp(slot, ++changes << 16 | from);
        }
        if (kept != wanted) {
            makeRoom(wanted);
            for (Label label = wanted; label != kept; label = label.older) {
                spell(label.value, spell(label.key, Label.end(label.older)));
            }
            publish(board, wanted, from);
        }
    }

    private void makeRoom(Label wanted) {
        if (scratch.length < wanted.end) {
            scratch = new char[wanted.end + 16];
        }
    }

    private void publish(Board board, Label wanted, int from) {
        text.position(from);
        text.put(scratch, from, wanted.end - from);
        board.stamp(slot, changes << 16 | wanted.end);
        written = wanted;
    }

    private int spell(String word, int at) {
        int length = word.length();
        scratch[at] = (char) length;
        word.getChars(0, length, scratch, at + 1);
        return at + 1 + length;
    }
}
