import java.util.Locale;

/**
 * gaps.c under distinct compiled Java frames, of which the JVM must inline none.
 *
 * <p>usage: Gaps SECONDS
 */
public final class Gaps {
    static final long LEAST_GAP_NS = 1000;
    static final long MOST_GAP_NS = 200_000;
    static long shortNs;
    static long allNs;

    static void spin(long lengthNs) {
        long lastNs = System.nanoTime();
        for (long endNs = lastNs + lengthNs; lastNs < endNs; ) {
            long gapNs = System.nanoTime() - lastNs;
            lastNs += gapNs;
            // No branch, which the compiler would take for one that never happens.
            gapNs &= LEAST_GAP_NS - 1 - gapNs >> 63;
            allNs += gapNs;
            shortNs += gapNs & gapNs - MOST_GAP_NS >> 63;
        }
    }

    // LEVELS

    public static void main(String[] arguments) {
        for (int round = 0; round < 20_000; round++) {
            outermost(500);
        }
        shortNs = allNs = 0;
        outermost((long) (Double.parseDouble(arguments[0]) * 1e9));
        System.out.printf(Locale.ROOT, "gaps %.9f %.9f%n", shortNs / 1e9, allNs / 1e9);
    }
}
