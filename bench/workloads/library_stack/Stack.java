import java.io.ByteArrayOutputStream;
import java.io.StringReader;
import java.util.Locale;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import java.util.logging.StreamHandler;
import java.util.stream.Stream;
import javax.xml.parsers.SAXParser;
import javax.xml.parsers.SAXParserFactory;
import org.xml.sax.Attributes;
import org.xml.sax.InputSource;
import org.xml.sax.helpers.DefaultHandler;

/** gaps.c under frames of the JDK, as its compilers leave them. usage: Stack SECONDS */
public final class Stack extends DefaultHandler {
    static final Logger LOG = Logger.getAnonymousLogger();
    static long lengthNs = 1000;
    static long shortNs;
    static long allNs;

    @Override
    public String toString() {
        long lastNs = System.nanoTime();
        for (long endNs = lastNs + lengthNs; lastNs < endNs; ) {
            long gapNs = System.nanoTime() - lastNs;
            lastNs += gapNs;
            // No branch, which the compiler would take for one that never happens.
            gapNs &= 999 - gapNs >> 63;
            allNs += gapNs;
            shortNs += gapNs & gapNs - 200_000 >> 63;
        }
        return "";
    }

    @Override
    public void startElement(String space, String local, String name, Attributes attributes) {
        Stream.of(name).map(String::trim).forEach(item -> LOG.log(Level.INFO, "{0}", this));
    }

    public static void main(String[] arguments) throws Exception {
        LOG.setUseParentHandlers(false);
        LOG.addHandler(new StreamHandler(new ByteArrayOutputStream(), new SimpleFormatter()));
        SAXParser parser = SAXParserFactory.newInstance().newSAXParser();
        for (int left = 6000; left >= 0; left--) {
            shortNs = allNs = 0;
            lengthNs = left > 0 ? 1000 : (long) (Double.parseDouble(arguments[0]) * 1e9);
            parser.parse(new InputSource(new StringReader("<order/>")), new Stack());
        }
        System.out.printf(Locale.ROOT, "gaps %.9f %.9f%n", shortNs / 1e9, allNs / 1e9);
    }
}
