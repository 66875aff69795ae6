import java.io.File;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints how many events of each type Mission Control's parser finds. A type may have several lines. */
public final class JmcCounts
{
    private JmcCounts()
    {
    }

    public static void main(String[] arguments) throws Exception
    {
        for (IItemIterable items : JfrLoaderToolkit.loadEvents(new File(arguments[0]))) {
            System.out.println(items.getType().getIdentifier() + " " + items.getItemCount());
        }
    }
}
