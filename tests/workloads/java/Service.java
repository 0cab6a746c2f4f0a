import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;

/** An HTTP service on loopback, and its client. Prints a line once it answers. Ends with its input. */
public final class Service {
    static String page(long seed) throws NoSuchAlgorithmException {
        String rows =
                new Random(seed)
                        .ints(60, 0, 5000)
                        .sorted()
                        .mapToObj(number -> String.format("{\"id\":%d}", number))
                        .collect(Collectors.joining(","));
        byte[] digest = MessageDigest.getInstance("SHA-256").digest(rows.getBytes());
        return rows.replaceAll("\\d{4}", "many") + Base64.getEncoder().encodeToString(digest);
    }

    static void answer(HttpExchange exchange) throws IOException {
        exchange.sendResponseHeaders(200, 0);
        try (OutputStream out = new GZIPOutputStream(exchange.getResponseBody())) {
            String text = page(exchange.getRequestURI().getPath().hashCode());
            out.write(text.getBytes(StandardCharsets.UTF_8));
        } catch (NoSuchAlgorithmException problem) {
            throw new IOException(problem);
        }
    }

    static void ask(int port, int number) throws IOException {
        URL url = new URL("http", "127.0.0.1", port, "/" + number);
        try (InputStream in = new GZIPInputStream(url.openConnection(Proxy.NO_PROXY).getInputStream())) {
            while (in.read(new byte[512]) >= 0) {
                continue;
            }
        }
    }

    public static void main(String[] arguments) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server =
                HttpServer.create(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0), 0);
        server.createContext("/", Service::answer);
        server.setExecutor(Executors.newFixedThreadPool(3));
        server.start();
        new Thread(Calls::awaitEnd).start();
        long deadline = System.nanoTime() + 150_000_000_000L;
        for (int number = 0; !Calls.hasEnded && System.nanoTime() < deadline; number++) {
            ask(server.getAddress().getPort(), number);
            if (number == 100) {
                System.out.println("{}");
            }
        }
        Runtime.getRuntime().halt(0);
    }
}
