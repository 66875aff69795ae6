package kiln;

import java.nio.CharBuffer;

/**
 * One thread's labels. Between sessions they are only remembered. In a session the thread copies each change
 * to its slot of the {@link Board}, with no lock and no call of the agent.
 */
final class ThreadLabels {
    final Thread thread = Thread.currentThread();
    Label labels;

    /** Whoever brings the slot up to date holds the monitor. While this is the running session, only the thread does. */
    private volatile int session;
    private volatile boolean ended;
    private int slot;
    private int changes;
    private Label shown;
    private CharBuffer text;
    private char[] scratch;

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
            scratch = new char[Board.SLOT_CHARS];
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
            for (Label label = wanted; label != kept; label = label.older) {
                spell(label.value, spell(label.key, Label.end(label.older)));
            }
            text.position(from);
            text.put(scratch, from, wanted.end - from);
            board.stamp(slot, changes << 16 | wanted.end);
        }
        shown = wanted;
    }

    private int spell(String word, int at) {
        int length = word.length();
        scratch[at] = (char) length;
        word.getChars(0, length, scratch, at + 1);
        return at + 1 + length;
    }
}
