import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** For each line NUMBER KIND MIB of its input: allocates that much below 40 frames, then prints NUMBER. */
public final class Allocating {
    private static final Object[] RECENT = new Object[16];

    private static void objects(long bytes) {
        for (int i = 0; i < bytes / 32; i++) {
            RECENT[i & 15] = new long[2];
        }
    }

    private static void arrays(long bytes) {
        for (int i = 0; i < bytes / 1024; i++) {
            RECENT[i & 15] = new byte[1024 - 16];
        }
    }

    private static void below(int frames, boolean small, long bytes) {
        if (frames > 0) {
            below(frames - 1, small, bytes);
        } else if (small) {
            objects(bytes);
        } else {
            arrays(bytes);
        }
    }

    public static void main(String[] arguments) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            for (int left = Integer.parseInt(words[2]) * 16; left > 0; left--) {
                below(37, words[1].equals("objects"), 64 << 10);
            }
            System.out.println(words[0]);
        }
    }
}
