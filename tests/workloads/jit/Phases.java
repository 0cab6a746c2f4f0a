// Spins in Phases.work until its input closes. It prints a line once that has been compiled.
public class Phases {
    static volatile long sink;

    static long work(int count) {
        long x = 1;
        for (int i = 0; i < count; i++) x = x * 33 + (x >>> 5) + i;
        return x;
    }

    public static void main(String[] arguments) throws Exception {
        Thread reader = new Thread(() -> {
            try {
                System.in.read();
            } catch (java.io.IOException e) {
                e.printStackTrace();
            }
        });
        reader.setDaemon(true);
        reader.start();
        for (int i = 0; i < 20000; i++) sink += work(100);
        System.out.println("ready");
        long end = System.nanoTime() + 150_000_000_000L;
        while (reader.isAlive() && System.nanoTime() < end) sink += work(100000);
    }
}
