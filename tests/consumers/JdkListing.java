// release: 11
import java.io.PrintStream;
import java.nio.file.Paths;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedMethod;
import jdk.jfr.consumer.RecordedThread;
import jdk.jfr.consumer.RecordingFile;

/** Writes FILE.events for each FILE: every event's type, start, duration, count, thread and stack's hash. */
public final class JdkListing {
    private JdkListing() {}

    private static long stackHash(RecordedEvent event) {
        long hash = 0;
        if (event.getStackTrace() != null) {
            for (RecordedFrame frame : event.getStackTrace().getFrames()) {
                RecordedMethod method = frame.getMethod();
                boolean known = method != null && method.getType() != null;
                String name = known ? method.getType().getName() + method.getName() : "";
                hash = (hash * 31 + name.hashCode()) * 31 + frame.getLineNumber();
            }
        }
        return hash;
    }

    private static String line(RecordedEvent event) {
        boolean sampled = event.hasField("sampledThread");
        RecordedThread thread = sampled ? event.getThread("sampledThread") : event.getThread();
        long start = event.getStartTime().getEpochSecond() * 1_000_000_000L + event.getStartTime().getNano();
        return event.getEventType().getName() + "\t" + start + "\t" + event.getDuration().toNanos()
                + "\t" + (event.hasField("samples") ? event.getLong("samples") : 1)
                + "\t" + (thread == null ? "" : thread.getOSName() + " " + thread.getOSThreadId())
                + "\t" + stackHash(event);
    }

    public static void main(String[] arguments) throws Exception {
        for (String path : arguments) {
            try (RecordingFile file = new RecordingFile(Paths.get(path));
                    PrintStream out = new PrintStream(path + ".events", "UTF-8")) {
                while (file.hasMoreEvents()) {
                    out.println(line(file.readEvent()));
                }
            }
        }
    }
}
