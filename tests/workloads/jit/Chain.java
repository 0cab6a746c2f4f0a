/**
 * Spends its time in inner(), which only middle() calls, which only outer() calls. Then it waits
 * for the end of its input.
 */
public final class Chain {
    static volatile long sink;

    static long inner(long value) {
        for (int i = 0; i < 20_000; i++) {
            value = value * 31 + (value >>> 7);
        }
        return value;
    }

    static long middle(long value) {
        return inner(value) + 1;
    }

    static long outer(long value) {
        return middle(value) + 1;
    }

    public static void main(String[] arguments) throws java.io.IOException {
        for (int i = 0; i < 40_000; i++) {
            sink = outer(i);
        }
        System.in.read();
    }
}
