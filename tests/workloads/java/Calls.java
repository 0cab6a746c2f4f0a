import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.IntUnaryOperator;

/**
 * Runs call chains that change all the time, until its input ends. Each call has a line of its own
 * that names what it calls, so the source tells which stacks are possible.
 *
 * <p>With "churn" it also loads, runs and drops one class after another, under constant collection.
 * With "virtual" it runs in a virtual thread that keeps yielding. Otherwise say "plain".
 */
public final class Calls {
    static volatile boolean hasEnded;
    static volatile Object kept;
    static final int[] NUMBERS = new int[64];
    static final Shape[] SHAPES = {new Round(), new Square(), new Flat()};
    static final RuntimeException PROBLEM = new IllegalStateException();

    interface Sized {
        int size(int x);
    }

    abstract static class Shape implements Sized {
        abstract int area(int x);
    }

    static final class Round extends Shape {
        int area(int x) {
            return mix(x);
        }

        public int size(int x) {
            return slowly(x);
        }
    }

    static final class Square extends Shape {
        int area(int x) {
            return copy(x);
        }

        public int size(int x) {
            return wide(x, 1, 2, 3, 4, 5, 6, 7, 8);
        }
    }

    static final class Flat extends Shape {
        synchronized int area(int x) {
            return allocate(x);
        }

        public int size(int x) {
            return x + 1;
        }
    }

    static int mix(int x) {
        return x * 1103515245 + 12345;
    }

    static int copy(int x) {
        System.arraycopy(NUMBERS, 0, NUMBERS, 1, x & 31);
        return x;
    }

    static int allocate(int x) {
        kept = new int[x & 7];
        return x;
    }

    static int wide(int x, int a, int b, int c, int d, int e, int f, int g, int h) {
        return x + a + b + c + d + e + f + g + h;
    }

    /** The tests keep this from being compiled. */
    static int slowly(int x) {
        int y = wide(x, 1, 2, 3, 4, 5, 6, 7, 8);
        if ((x & 0x3000) == 0) {
            return y + descend(x, 1);
        }
        return y;
    }

    /** And these two from being inlined. */
    static int descend(int x, int depth) {
        if (depth > 0) {
            return 1 + descend(x, depth - 1);
        }
        return mix(x);
    }

    static int fail(int x) {
        if ((x & 0xfc00) == 0) {
            throw PROBLEM;
        }
        return x;
    }

    static int left(int x) {
        Shape shape = SHAPES[(x >>> 20) % 3];
        if ((x & 0x100000) == 0) {
            return shape.area(x);
        }
        return ((Sized) shape).size(x);
    }

    static int right(int x) {
        try {
            x += fail(x);
        } catch (IllegalStateException expected) {
            x += (int) System.nanoTime();
        }
        if ((x & 0xf0000) == 0) {
            x += Runtime.getRuntime().hashCode();
        }
        return descend(x, x >>> 30);
    }

    static int turn(int x) {
        if ((x & 0x1000000) == 0) {
            return left(x);
        }
        return right(x);
    }

    static int turns(int x, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            x = mix(x);
            sum += turn(x);
        }
        return sum;
    }

    static final class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    static String template() throws IOException {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        try (InputStream in = Calls.class.getResourceAsStream("Made00000.class")) {
            for (int next = in.read(); next >= 0; next = in.read()) {
                all.write(next);
            }
        }
        return all.toString("ISO-8859-1");
    }

    static IntUnaryOperator load(String template, int number) throws ReflectiveOperationException {
        String code = template.replace("00000", String.valueOf(100_000 + number).substring(1));
        Class<?> made = new Loader().define(code.getBytes(StandardCharsets.ISO_8859_1));
        return (IntUnaryOperator) made.getConstructor().newInstance();
    }

    static int useMade(IntUnaryOperator made, int x) {
        for (int i = 0; i < 12_000; i++) {
            x = made.applyAsInt(x);
        }
        return x;
    }

    static void awaitEnd() {
        try {
            System.in.read();
        } catch (IOException ignored) {
            // That is an end too.
        }
        hasEnded = true;
    }

    static void work(String template, boolean yields) throws ReflectiveOperationException {
        long deadline = System.nanoTime() + 150_000_000_000L;
        for (int round = 1; !hasEnded && round < 99_999 && System.nanoTime() < deadline; round++) {
            if (yields) {
                NUMBERS[0] = climb(round, round % 100);
            } else {
                NUMBERS[0] = turns(round, 20_000);
            }
            if (template != null) {
                IntUnaryOperator made = load(template, round);
                NUMBERS[0] = useMade(made, round);
            }
            if (template != null && round % 4 == 0) {
                System.gc();
            }
        }
    }

    /** Takes turns on the way in and out, and has its frames frozen each time. */
    static int climb(int x, int depth) {
        if (depth % 10 == 0) {
            Thread.yield();
            x += turns(x, 500);
        }
        if (depth > 0) {
            x += climb(x, depth - 1);
        }
        return x + turns(x, 200);
    }

    static void workVirtually() {
        try {
            work(null, true);
        } catch (ReflectiveOperationException problem) {
            throw new IllegalStateException(problem);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread reader = new Thread(Calls::awaitEnd);
        reader.setDaemon(true);
        reader.start();
        if (arguments[0].equals("virtual")) {
            Runnable job = Calls::workVirtually;
            Object thread = Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, job);
            ((Thread) thread).join();
        } else {
            work(arguments[0].equals("churn") ? template() : null, false);
        }
    }
}
