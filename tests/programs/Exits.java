/** Exits HOW MICROSECONDS LIBRARY START: ends with status 7, or by returning, amid sessions and short threads. */
public class Exits {
    static native void exit(int status);
    static native void exec(String script);

    static void daemon(Runnable work) {
        Thread thread = new Thread(() -> {
            while (true) {
                work.run();
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("Exits");
        Agents.command(args[2], args[3]);
        if (args[0].equals("exec")) {
            exec("exit 7");
        }
        daemon(() -> {
            Agents.command(args[2], "dump,quiet,file=dump.jfr");
            Agents.command(args[2], "stop,quiet,file=stop.collapsed");
            Agents.command(args[2], args[3]);
        });
        daemon(() -> {
            Thread thread = new Thread(Hazards::spin);
            thread.start();
            while (thread.isAlive()) {
                Hazards.spin();
            }
        });
        java.util.concurrent.locks.LockSupport.parkNanos(1000 * Long.parseLong(args[1]));
        if (args[0].equals("exit")) {
            System.exit(7);
        } else if (args[0].equals("halt")) {
            Runtime.getRuntime().halt(7);
        } else if (args[0].equals("native")) {
            exit(7);
        }
    }
}
