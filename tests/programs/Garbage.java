import com.sun.management.GarbageCollectorMXBean;
import com.sun.management.GcInfo;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.util.List;
import java.util.Map;

/**
 * For each line of input, fills its heap some times over, collects, and prints what its MXBeans say of that.
 * The line "halt" halts it.
 */
public final class Garbage
{
    private static final List<GarbageCollectorMXBean> COLLECTORS =
        ManagementFactory.getPlatformMXBeans(GarbageCollectorMXBean.class);
    private static final byte[][] KEPT = new byte[1000][];
    private static volatile Object sink;

    private Garbage()
    {
    }

    private static long collections()
    {
        long count = 0;
        for (GarbageCollectorMXBean collector : COLLECTORS) {
            count += collector.getCollectionCount();
        }
        return count;
    }

    private static long used(Map<String, MemoryUsage> pools)
    {
        long bytes = 0;
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getType() == MemoryType.HEAP && pools.containsKey(pool.getName())) {
                bytes += pools.get(pool.getName()).getUsed();
            }
        }
        return bytes;
    }

    private static void churn()
    {
        long before = collections();
        for (int i = 0; i < 20000; i++) {
            sink = new byte[10000];
        }
        System.gc();
        GcInfo last = null;
        for (GarbageCollectorMXBean collector : COLLECTORS) {
            GcInfo info = collector.getLastGcInfo();
            last = info != null && (last == null || info.getEndTime() >= last.getEndTime()) ? info : last;
        }
        System.out.println("collected " + (collections() - before) + " " + used(last.getMemoryUsageAfterGc()));
    }

    public static void main(String[] arguments) throws IOException
    {
        for (int i = 0; i < KEPT.length; i++) {
            KEPT[i] = new byte[10000];
        }
        System.gc();
        System.out.println("ready " + ManagementFactory.getRuntimeMXBean().getStartTime());
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line; (line = input.readLine()) != null;) {
            if (line.equals("halt")) {
                Runtime.getRuntime().halt(0);
            }
            churn();
        }
    }
}
