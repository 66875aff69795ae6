// release: 17
package market;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.stereotype.Service;

/** Work beside the page, each piece of it a fault that a request can ask for. */
@Service
public class Extras {
    private static final int EXPORT_BYTES = 96 << 20;
    private static final int VISITS_FOR_EACH_EXPORT = 50;

    private final Queue<byte[]> visits = new ConcurrentLinkedQueue<>();
    private final AtomicLong requests = new AtomicLong();
    private volatile byte[] export;
    private volatile Object last;

    void run(List<Product> products, Set<String> faults) throws InterruptedException, NoSuchAlgorithmException {
        for (Product product : products) {
            if (faults.contains("regex")) {
                validate(product);
            }
            if (faults.contains("garbage")) {
                last = priceHistory(product);
            }
        }
        if (faults.contains("lock")) {
            audit();
        }
        if (faults.contains("leak")) {
            remember();
        }
        if (faults.contains("safepoint") && requests.getAndIncrement() % VISITS_FOR_EACH_EXPORT == 0) {
            last = tagExport();
        }
    }

    private static void validate(Product product) {
        for (String part : product.getName().split(" ")) {
            for (String banned : List.of("(?i)spam+", "(?i)free\\s*\\w+", "https?://\\S+", "[^\\p{Print}]+")) {
                if (part.matches(banned)) {
                    throw new IllegalArgumentException(part);
                }
            }
        }
    }

    private static List<Long> priceHistory(Product product) {
        List<Long> prices = new ArrayList<>(4000);
        for (long day = 0; day < 4000; day++) {
            prices.add(product.getCents() + day);
        }
        return prices;
    }

    /** Stands for a write to a slow disk. */
    private synchronized void audit() throws InterruptedException {
        Thread.sleep(3);
    }

    private void remember() {
        byte[] visit = new byte[16 << 10];
        Arrays.fill(visit, (byte) 1);
        visits.add(visit);
    }

    /** The JVM hashes a whole array in one piece of machine code, which no safepoint can interrupt. */
    private byte[] tagExport() throws NoSuchAlgorithmException {
        if (export == null) {
            export = new byte[EXPORT_BYTES];
        }
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        for (int warmUp = 0; warmUp < 5000; warmUp++) {
            digest.update(export, 0, 128);
        }
        return digest.digest(export);
    }
}
