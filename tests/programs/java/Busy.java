import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import javax.tools.ToolProvider;

/** Workloads that run until they are killed. The first argument picks one. */
public class Busy {
    static volatile Object sink;
    static volatile long total;

    /** Loaded over and over, under a name whose digits are a serial number. */
    public static class Plugin0000 {
        public static long work0000() {
            long sum = 0;
            for (int i = 0; i < 200; i++) {
                sum += step0000(sum + i);
            }
            return sum;
        }

        static long step0000(long value) {
            return value * 31 % 1009;
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    /** Each class is unloaded before the next comes, which then takes the place of its methods and its code. */
    static void unload() throws Exception {
        String original;
        try (InputStream in = Busy.class.getResourceAsStream("Busy$Plugin0000.class")) {
            original = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        for (int serial = 1; ; serial++) {
            if (serial % 2 == 0) {
                runEven(original, serial % 10_000);
            } else {
                runOdd(original, serial % 10_000);
            }
            System.gc();
        }
    }

    static void runEven(String original, int serial) throws Exception {
        run(original, String.format("%04d", serial));
    }

    static void runOdd(String original, int serial) throws Exception {
        run(original, String.format("%04d", serial));
    }

    static void run(String original, String serial) throws Exception {
        byte[] bytes = original.replace("0000", serial).getBytes(StandardCharsets.ISO_8859_1);
        Method work = new Loader().define(bytes).getMethod("work" + serial);
        for (long end = System.nanoTime() + 30_000_000; System.nanoTime() < end; ) {
            total += (Long) work.invoke(null);
        }
    }

    static void collect() {
        Object[] kept = new Object[300_000];
        for (int i = 0; ; i++) {
            kept[i % kept.length] = new int[8];
            sink = kept;
            if (i % 500_000 == 0) {
                System.gc();
            }
        }
    }

    static void spin() {
        for (int i = 0; i < 300_000; i++) {
            total += i;
        }
    }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
        } else {
            Thread.yield();
            spin();
        }
    }

    static void task() {
        for (;;) {
            descend(100);
            spin();
        }
    }

    static void virtual() throws Exception {
        Method factory = Executors.class.getMethod("newVirtualThreadPerTaskExecutor");
        ((ExecutorService) factory.invoke(null)).submit(Busy::task).get();
    }

    static void compile(String source) {
        for (;;) {
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            ToolProvider.getSystemJavaCompiler().run(null, out, out, "-encoding", "UTF-8", "-d", ".", source);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        switch (arguments[0]) {
            case "unload": unload(); break;
            case "collect": collect(); break;
            case "virtual": virtual(); break;
            default: compile(arguments[1]);
        }
    }
}
