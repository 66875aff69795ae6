import java.io.File;
import java.io.PrintStream;
import java.util.Collections;
import org.openjdk.jmc.common.IMCFrame;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.IMCThread;
import org.openjdk.jmc.common.item.IAccessorKey;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IType;
import org.openjdk.jmc.common.unit.IQuantity;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints each sample that JDK Mission Control's parser finds: its type, count, thread and frames. */
public final class JmcSamples {
    private JmcSamples() {}

    private static Object field(IType<IItem> type, IItem item, String name) {
        for (IAccessorKey<?> key : type.getAccessorKeys().keySet()) {
            if (key.getIdentifier().equals(name)) {
                return type.getAccessor(key).getMember(item);
            }
        }
        return null;
    }

    public static void main(String[] arguments) throws Exception {
        PrintStream out = new PrintStream(System.out, true, "UTF-8");
        for (IItemIterable items : JfrLoaderToolkit.loadEvents(new File(arguments[0]))) {
            IType<IItem> type = items.getType();
            if (!type.getIdentifier().endsWith("Sample")) {
                continue;
            }
            for (IItem item : items) {
                IQuantity samples = (IQuantity) field(type, item, "samples");
                Object thread = field(type, item, "sampledThread");
                thread = thread != null ? thread : field(type, item, "eventThread");
                out.print(type.getIdentifier() + "\t" + (samples == null ? 1 : samples.longValue()));
                out.print("\t" + ((IMCThread) thread).getThreadName());
                IMCStackTrace stack = (IMCStackTrace) field(type, item, "stackTrace");
                for (IMCFrame frame : stack == null ? Collections.<IMCFrame>emptyList() : stack.getFrames()) {
                    out.print("\t" + frame.getMethod().getType().getFullName() + "." + frame.getMethod().getMethodName());
                }
                out.println();
            }
        }
    }
}
