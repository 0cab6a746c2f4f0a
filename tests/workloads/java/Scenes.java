import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;

/**
 * Parks a thread in each of the scenes that are named after the JNI library, prints the JVM's own
 * backtraces of them as JSON, and stays until its input ends. Each scene is first run often enough
 * to be compiled. The tests keep probe() from being inlined.
 */
public final class Scenes {
    static final String LONG_NAME = "a name that is too long for the kernel: caf\u00e9 \ud840\udc00";
    static final int ROUNDS = 3000;
    static final Object HELD = new Object();
    static final AtomicInteger ARRIVED = new AtomicInteger();
    static final MethodHandle HANDLE = handle();
    static Base base = new Base();
    static int sink;

    static MethodHandle handle() {
        try {
            MethodType type = MethodType.methodType(int.class, int.class);
            return MethodHandles.lookup().findStatic(Scenes.class, "outer", type);
        } catch (ReflectiveOperationException problem) {
            throw new IllegalStateException(problem);
        }
    }

    static int probe(int round) {
        if (round == ROUNDS) {
            ARRIVED.incrementAndGet();
            while (true) {
                LockSupport.park();
            }
        }
        return round;
    }

    static int inner(int round) {
        return probe(round) + 1;
    }

    static int middle(int round) {
        int doubled = 2 * round;
        return inner(round) + doubled;
    }

    static int outer(int round) {
        return middle(round) + 3;
    }

    static int caf\u00e9\ud840\udc00(int round) {
        return outer(round);
    }

    static int overloaded(int round) {
        return overloaded((long) round);
    }

    static int overloaded(long round) {
        return outer((int) round);
    }

    static int descend(int depth, int round) {
        if (depth == 0) {
            return outer(round);
        }
        return descend(depth - 1, round) + 1;
    }

    static int wide(int a, int b, int c, int d, int e, int f, int g, int h, int round) {
        return outer(round) + a + b + c + d + e + f + g + h;
    }

    static native int throughC(int round);

    static class Base {
        int pass(int round) {
            return outer(round);
        }
    }

    /** Once this is loaded, code that has inlined Base.pass() must be deoptimised. */
    static final class Late extends Base {
        int pass(int round) {
            return 0;
        }
    }

    static final class Initialised {
        static int value = outer(ROUNDS);
    }

    static int passOn(int round) {
        return base.pass(round) + 1;
    }

    static int loop() {
        int sum = 0;
        for (int round = -100_000; round <= ROUNDS; round++) {
            sum += outer(round);
        }
        return sum;
    }

    static int play(String scene, int round) throws Throwable {
        switch (scene) {
            case "wide":
                return wide(1, 2, 3, 4, 5, 6, 7, 8, round);
            case "names":
                return caf\u00e9\ud840\udc00(round);
            case "overloads":
                return overloaded(round);
            case "lambda":
                return Arrays.asList(round).stream().mapToInt(each -> outer(each)).sum();
            case "handle":
                return (int) HANDLE.invokeExact(round);
            case "reflection":
                return (int) Scenes.class.getDeclaredMethod("outer", int.class).invoke(null, round);
            case "jni":
                return throughC(round);
            case "deoptimised":
                return passOn(round);
            case "deep":
                return descend(round < ROUNDS ? 3 : 1024, round);
            case "too_deep":
                return descend(round < ROUNDS ? 3 : 6000, round);
            default:
                return outer(round);
        }
    }

    static void playOnce(String scene) throws Throwable {
        switch (scene) {
            case "initialiser":
                sink = Initialised.value;
                break;
            case "loop":
                sink = loop();
                break;
            case "sleep":
                ARRIVED.incrementAndGet();
                Thread.sleep(150_000);
                break;
            case "monitor":
                ARRIVED.incrementAndGet();
                synchronized (HELD) {
                    sink++;
                }
                break;
            default:
                for (int round = 0; round <= ROUNDS; round++) {
                    sink = play(scene, round);
                }
        }
    }

    static Thread start(String scene) {
        Runnable job =
                () -> {
                    try {
                        playOnce(scene);
                    } catch (Throwable problem) {
                        problem.printStackTrace();
                        System.exit(1);
                    }
                };
        Thread thread = new Thread(null, job, scene.equals("names") ? LONG_NAME : scene, 8 << 20);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static String quote(String text) {
        return text.chars()
                .mapToObj(unit -> String.format("\\u%04x", unit))
                .collect(Collectors.joining("", "\"", "\""));
    }

    static String describe(Thread thread) {
        StringBuilder frames = new StringBuilder();
        for (StackTraceElement frame : thread.getStackTrace()) {
            String name = (frame.getClassName() + "." + frame.getMethodName());
            String text = name.chars().allMatch(unit -> unit < 128) ? '"' + name + '"' : quote(name);
            frames.append(",[").append(text).append(',').append(frame.getLineNumber()).append(']');
        }
        return quote(thread.getName()) + ":[" + frames.substring(1) + "]";
    }

    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        System.load(arguments[0]);
        synchronized (HELD) {
            List<Thread> threads = new ArrayList<>();
            for (int i = 1; i < arguments.length; i++) {
                Thread thread = start(arguments[i]);
                threads.add(thread);
                while (ARRIVED.get() < i || thread.getState() == Thread.State.RUNNABLE) {
                    LockSupport.parkNanos(1_000_000);
                }
            }
            Class.forName("Scenes$Late");
            System.out.println(
                    threads.stream().map(Scenes::describe).collect(Collectors.joining(",", "{", "}")));
            System.in.read();
            Runtime.getRuntime().halt(0);
        }
    }
}
