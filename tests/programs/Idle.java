/** Says that it is ready, then echoes its input and ends with it. */
public class Idle {
    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        for (int c; (c = System.in.read()) >= 0; System.out.flush()) {
            System.out.write(c);
        }
    }
}
