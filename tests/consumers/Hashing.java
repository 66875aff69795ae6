package consumers;

import org.openjdk.jmh.annotations.Benchmark;

public class Hashing {
    @Benchmark
    public long mix() {
        long value = System.nanoTime();
        for (int i = 0; i < 10_000; i++) {
            value = value * 31 ^ value >>> 7;
        }
        return value;
    }
}
