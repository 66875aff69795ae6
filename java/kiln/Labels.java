package kiln;

/**
 * Says what the current thread is working on. Each sample of the thread, platform or virtual, carries its labels.
 *
 * <pre>{@code
 * try (Labels.Scope scope = Labels.with("endpoint", "/cart").and("trace", traceId)) {
 *     handle(request);
 * }
 * }</pre>
 *
 * <p>No method loads the agent or throws. A null or empty key is ignored, and such a value removes the label. A
 * thread has room for 248 characters, of which each label takes its key, its value and 2; a label that does not
 * fit is left out, and the profile says so.
 */
public final class Labels {
    private static final ThreadLocal<ThreadLabels> OWN = new ThreadLocal<ThreadLabels>() {
        @Override
        protected ThreadLabels initialValue() {
            return new ThreadLabels();
        }
    };

    private Labels() {}

    /** Sets a label until the scope is closed. */
    public static Scope with(String key, String value) {
        return new Scope(OWN.get()).and(key, value);
    }

    /** Sets a label until it is changed or removed, or a scope that was open before is closed. */
    public static void set(String key, String value) {
        put(OWN.get(), key, value);
    }

    /** Removes a label, if the thread has it. */
    public static void remove(String key) {
        set(key, null);
    }

    /** Removes every label of the thread. */
    public static void clear() {
        OWN.get().change(null);
    }

    /** Returns the label's value, or null. */
    public static String get(String key) {
        Label label = Label.find(OWN.get().labels, key);
        return label == null ? null : label.value;
    }

    private static void put(ThreadLabels own, String key, String value) {
        if (key == null || key.isEmpty()) {
            return;
        }
        Label labels = Label.remove(own.labels, key);
        if (value != null && !value.isEmpty()) {
            Label more = Label.add(labels, key, value);
            if (more != null) {
                labels = more;
            } else if (Kiln.isProfiling()) {
                Bridge.labelLost();
            }
        }
        own.change(labels);
    }

    /** Belongs to the thread that opened it: on another, or once it is closed, its methods do nothing. */
    public static final class Scope implements AutoCloseable {
        private final ThreadLabels own;
        private final Label before;
        private boolean closed;

        private Scope(ThreadLabels own) {
            this.own = own;
            before = own.labels;
        }

        /** Sets one more label, and returns this scope. */
        public Scope and(String key, String value) {
            if (isUsable()) {
                put(own, key, value);
            }
            return this;
        }

        /** Gives the thread the labels that it had when the scope was opened. */
        @Override
        public void close() {
            if (isUsable()) {
                closed = true;
                own.change(before);
            }
        }

        private boolean isUsable() {
            return !closed && own.thread == Thread.currentThread();
        }
    }
}
