/** Gives commands through kiln.h, from its own thread and a native one in turn, and sleeps after each. */
public class CallsC {
    static native String execute(String library, String command, boolean onNativeThread);

    static void rest() throws InterruptedException {
        Thread.sleep(300);
    }

    public static void main(String[] args) throws InterruptedException {
        System.loadLibrary("CallsC");
        for (int i = 1; i < args.length; i++) {
            String error = execute(args[0], args[i], i % 2 == 0);
            if (error != null) {
                throw new IllegalStateException(error);
            }
            rest();
        }
        if (args.length == 0) {
            rest();
        }
    }
}
