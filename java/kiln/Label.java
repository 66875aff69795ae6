package kiln;

/** A set of labels, as a list from the newest to the oldest. It never changes, and null is the empty set. */
final class Label {
    final String key;
    final String value;
    final Label older;
    /** Where its text ends in a slot: a length and the key, then a length and the value. */
    final int end;

    private Label(String key, String value, Label older) {
        this.key = key;
        this.value = value;
        this.older = older;
        end = end(older) + 2 + key.length() + value.length();
    }

    static int end(Label labels) {
        return labels == null ? 0 : labels.end;
    }

    /** Null if there is no room for it. */
    static Label add(Label labels, String key, String value) {
        boolean fits = end(labels) + 2L + key.length() + value.length() <= Board.SLOT_CHARS;
        return fits ? new Label(key, value, labels) : null;
    }

    static Label find(Label labels, String key) {
        while (labels != null && !labels.key.equals(key)) {
            labels = labels.older;
        }
        return labels;
    }

    static Label remove(Label labels, String key) {
        if (labels != null && labels.key == key) { // as a rule it is a constant
            return labels.older;
        }
        Label found = find(labels, key);
        return found == null ? labels : found == labels ? labels.older : copyWithout(labels, found);
    }

    private static Label copyWithout(Label labels, Label gone) {
        return labels == gone ? gone.older : new Label(labels.key, labels.value, copyWithout(labels.older, gone));
    }
}
