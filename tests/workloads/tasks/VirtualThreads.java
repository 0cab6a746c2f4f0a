// Virtual threads, until the input closes. The modes are those of greenlets.py; `park` prints what
// getStackTrace says.
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

public class VirtualThreads {
    static final List<Thread> parked = new CopyOnWriteArrayList<>();
    static final AtomicLong slowNs = new AtomicLong(), quickNs = new AtomicLong();
    static final Object held = new Object();
    static volatile boolean over, warm;

    static void park() {
        if (!warm) return;
        parked.add(Thread.currentThread());
        while (true) LockSupport.park();
    }

    static void descend(int depth) {
        if (depth == 0) park();
        else descend(depth - 1);
    }

    // It is thawed in part, and frozen again on top of the rest.
    static void yieldOnTheWay(int depth) {
        Thread.yield();
        if (depth == 0) park();
        else yieldOnTheWay(depth - 1);
    }

    static void enter() {
        parked.add(Thread.currentThread());
        synchronized (held) {
            over = true;
        }
    }

    static void await() {
        parked.add(Thread.currentThread());
        Object own = new Object();
        synchronized (own) {
            try {
                own.wait();
            } catch (InterruptedException ignored) {
            }
        }
    }

    static void pause(int least, int more, AtomicLong sum) {
        long start = System.nanoTime();
        LockSupport.parkNanos(1_000_000L * (least + ThreadLocalRandom.current().nextInt(more)));
        sum.addAndGet(System.nanoTime() - start);
    }

    static void slow_call() {
        pause(50, 120, slowNs);
    }

    static void quick_call() {
        pause(30, 120, quickNs);
    }

    static void serve() {
        while (!over) {
            slow_call();
            quick_call();
        }
    }

    static void printStacks() {
        List<String> threads = new ArrayList<>();
        for (Thread thread : parked) {
            List<String> frames = new ArrayList<>();
            for (StackTraceElement frame : thread.getStackTrace())
                frames.add("[\"%s.%s\", %d]".formatted(frame.getClassName(), frame.getMethodName(), frame.getLineNumber()));
            threads.add("\"#%d %s\": %s".formatted(thread.threadId(), thread.getName(), frames));
        }
        System.out.println("{" + String.join(", ", threads) + "}");
    }

    static void parkAll(ExecutorService executor) throws Exception {
        for (int i = 0; i < 20_000; i++) descend(3);
        warm = true;
        Thread.ofVirtual().name("direct ñ").start(() -> descend(3));
        executor.execute(() -> descend(100));
        executor.execute(() -> yieldOnTheWay(20));
        int count = 3;
        synchronized (held) {
            // Before JDK 24 these two keep their carriers.
            if (Runtime.version().feature() >= 24) {
                executor.execute(VirtualThreads::enter);
                executor.execute(VirtualThreads::await);
                count = 5;
            }
            while (parked.size() < count || parked.stream().anyMatch(t -> t.getState() == Thread.State.RUNNABLE))
                Thread.sleep(10);
            System.gc();
            printStacks();
            System.in.read();
            Runtime.getRuntime().halt(0);
        }
    }

    public static void main(String[] arguments) throws Exception {
        CompletableFuture.delayedExecutor(300, TimeUnit.SECONDS).execute(() -> Runtime.getRuntime().halt(1));
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            if (arguments[0].equals("park")) parkAll(executor);
            for (int i = 0; i < 200; i++) executor.execute(VirtualThreads::serve);
            System.in.read();
            over = true;
        }
        System.out.println("{\"slow_call\": " + slowNs.get() / 1e9 + ", \"quick_call\": " + quickNs.get() / 1e9 + "}");
    }
}
