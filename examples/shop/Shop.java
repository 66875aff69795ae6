import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Pattern;

/**
 * Four workers take orders, and three planted faults slow them down: one each in validate, report and save.
 * With --fixed they do the same work without the faults.
 */
public final class Shop {
    private static final int WORKERS = 4;
    private static final int LINES_PER_ORDER = 120;
    private static final String LINE_FORMAT = "[A-Z]{3}-\\d{4} [1-9]\\d* x \\d+\\.\\d{2} (EUR|USD|GBP|JPY)";
    private static final String ROW_START = "<tr class=\"order\"><td class=\"order-line\">";
    private static final String ROW_END = "</td><td class=\"order-state\">accepted</td></tr>\n";
    private static final Pattern LINE = Pattern.compile(LINE_FORMAT);

    private final boolean fixed;
    private final Object ledger = new Object();
    private final AtomicLong orders = new AtomicLong();
    private long bytesSaved;

    private Shop(boolean fixed) {
        this.fixed = fixed;
    }

    /** Fault 1: the regex is compiled on each call. */
    private boolean validate(String line) {
        Pattern pattern = fixed ? LINE : Pattern.compile(LINE_FORMAT);
        return pattern.matcher(line).matches();
    }

    /** Fault 2: each += copies all the text so far. */
    private String report(String[] order) {
        if (fixed) {
            StringBuilder text = new StringBuilder();
            for (String line : order) {
                text.append(ROW_START).append(line).append(ROW_END);
            }
            return text.toString();
        }
        String text = "";
        for (String line : order) {
            text += ROW_START + line + ROW_END;
        }
        return text;
    }

    /** Fault 3: every worker waits for the disk (the sleep) while it holds the one lock. */
    private void save(String report) throws InterruptedException {
        if (fixed) {
            Thread.sleep(1);
        }
        synchronized (ledger) {
            if (!fixed) {
                Thread.sleep(1);
            }
            bytesSaved += report.length();
        }
    }

    private void process(String[] order) throws InterruptedException {
        for (String line : order) {
            if (!validate(line)) {
                throw new IllegalArgumentException(line);
            }
        }
        save(report(order));
        orders.incrementAndGet();
    }

    private void work(String[] order) {
        try {
            while (true) {
                process(order);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static String[] newOrder(Random random) {
        String[] order = new String[LINES_PER_ORDER];
        for (int i = 0; i < order.length; i++) {
            order[i] = "MUG-" + (1000 + random.nextInt(9000)) + " " + (1 + random.nextInt(9)) + " x "
                    + random.nextInt(100) + ".99 EUR";
        }
        return order;
    }

    public static void main(String[] args) throws InterruptedException {
        boolean fixed = args.length == 1 && args[0].equals("--fixed");
        if (args.length > 0 && !fixed) {
            System.err.println("usage: java Shop [--fixed]");
            System.exit(1);
        }
        Shop shop = new Shop(fixed);
        for (int i = 0; i < WORKERS; i++) {
            String[] order = newOrder(new Random(i));
            new Thread(() -> shop.work(order), "worker-" + i).start();
        }
        while (true) {
            long start = System.nanoTime();
            Thread.sleep(1000);
            System.out.println(shop.orders.getAndSet(0) * 1000000000 / (System.nanoTime() - start) + " orders/s");
        }
    }
}
