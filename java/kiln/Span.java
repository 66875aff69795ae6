package kiln;

/**
 * A timed piece of one thread's work. {@code --latency} keeps the samples of slow spans, and {@code --tag} those of
 * the spans with one tag.
 *
 * <pre>{@code
 * try (Span span = Span.start("checkout")) {
 *     handle(request);
 * }
 * }</pre>
 *
 * <p>No method loads the agent or throws. A span that begins outside a session records nothing.
 */
public final class Span implements AutoCloseable {
    private final long startNanos;
    private final String tag;
    private Thread thread;

    private Span(String tag, boolean recorded) {
        this.tag = tag;
        startNanos = recorded ? System.nanoTime() : 0;
        thread = recorded ? Thread.currentThread() : null;
    }

    /** Begins a span on the current thread. The tag may be null; its first 256 characters are kept. */
    public static Span start(String tag) {
        return new Span(tag, Kiln.isProfiling());
    }

    /** Ends the span. On another thread, or for a second time, it does nothing. */
    @Override
    public void close() {
        if (thread == Thread.currentThread()) {
            Bridge.span(thread.getId(), startNanos, System.nanoTime(), tag);
            thread = null;
        }
    }
}
