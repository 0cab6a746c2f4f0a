import java.util.function.IntUnaryOperator;

/** Calls loads this under one number after another. */
public final class Made00000 implements IntUnaryOperator {
    public int applyAsInt(int x) {
        return outer00000(x);
    }

    static int outer00000(int x) {
        return inner00000(x) + 1;
    }

    static int inner00000(int x) {
        for (int i = 0; i < 40; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }
}
