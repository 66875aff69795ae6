import java.io.IOException;
import java.nio.file.Paths;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedMethod;
import jdk.jfr.consumer.RecordingFile;

/**
 * Prints what the JDK's parser sees of each event that can have a stack: type, value, and frames from the
 * leaf.
 */
public final class JdkEvents
{
    private JdkEvents()
    {
    }

    private static long valueOf(RecordedEvent event)
    {
        for (String bytes : new String[] {"tlabSize", "allocationSize", "weight"}) {
            if (event.hasField(bytes) && event.getEventType().getName().startsWith("jdk.ObjectAllocation")) {
                return event.getLong(bytes);
            }
        }
        return (event.hasField("samplingPeriod") ? event.getDuration("samplingPeriod") : event.getDuration())
            .toNanos();
    }

    private static String nameOf(RecordedMethod method)
    {
        return "\t" + method.getType().getName() + "." + method.getName();
    }

    public static void main(String[] arguments) throws IOException
    {
        StringBuilder lines = new StringBuilder();
        for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(arguments[0]))) {
            String type = event.getEventType().getName();
            if (!event.hasField("stackTrace")) {
                continue;
            }
            lines.append(type).append('\t').append(valueOf(event));
            if (type.equals("jdk.MethodTrace")) {
                lines.append(nameOf(event.getValue("method")));
            }
            if (event.getStackTrace() != null) {
                for (RecordedFrame frame : event.getStackTrace().getFrames()) {
                    lines.append(nameOf(frame.getMethod()));
                }
            }
            lines.append('\n');
        }
        System.out.print(lines);
    }
}
