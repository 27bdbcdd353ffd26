import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Threads that stay put under each kind of frame and lock. Takes the path of callback.c's library. */
public class Parked {
    static class Shape {
        int sides() {
            return 0;
        }
    }

    static class Square extends Shape {
        @Override
        int sides() {
            return 4;
        }
    }

    static class Initializer {
        static {
            stay(true);
        }
    }

    static class Left {}

    static class Right {}

    static Shape shape = new Shape();
    static int total;

    static native void callBack();

    /** Kept from being inlined, so that its callers' compiled code is the same whether or not it waits. */
    public static void stay(boolean forGood) {
        while (forGood) {
            LockSupport.park();
        }
    }

    static int inner(boolean forGood) {
        stay(forGood);
        return total++;
    }

    static int middle(boolean forGood) {
        total += 3;
        return inner(forGood) + 1;
    }

    static int outer(boolean forGood) {
        total ^= 5;
        return middle(forGood) * 2;
    }

    /** Compiled on the assumption that Shape has no subclass. */
    static int optimistic(boolean forGood) {
        total += shape.sides();
        return middle(forGood) + shape.sides();
    }

    static void größe𝒳(int depth) {
        if (depth == 0) {
            stay(true);
        }

        // Eight lines or more between two statements take the line table's long form.
        //
        //
        //
        //
        //
        //
        größe𝒳(depth - 1);
    }

    static void loop() {
        for (int i = 0; ; i++) {
            middle(i / 300_000 > 0);
        }
    }

    static void both(Object first, Object second, CountDownLatch holding) {
        synchronized (first) {
            holding.countDown();
            while (holding.getCount() > 0) {
                Thread.yield();
            }
            synchronized (second) {
                total++;
            }
        }
    }

    interface Work {
        void run() throws Exception;
    }

    static Thread start(String name, Thread.State state, Work work) throws InterruptedException {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (Exception e) {
                e.printStackTrace();
                System.exit(1);
            }
        }, name);
        thread.start();
        await(thread, state);
        return thread;
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (state != null && thread.getState() != state) {
            Thread.sleep(2);
        }
    }

    static void startFrames() throws Exception {
        Thread.State waiting = Thread.State.WAITING;
        for (int i = 0; i < 30_000; i++) {
            outer(false);
            optimistic(false);
        }
        start("test compiled", waiting, () -> outer(true));
        start("test deoptimized", waiting, () -> optimistic(true));
        shape = (Shape) Class.forName("Parked$Square").getDeclaredConstructor().newInstance();
        start("test interpreted, with a long name: é ☕ 𝒳", waiting, () -> größe𝒳(20));
        start("test replaced on the stack", waiting, Parked::loop);
        start("test reflection é", waiting, () -> Parked.class.getMethod("stay", boolean.class).invoke(null, true));
        start("test initializer", waiting, Initializer::new);
        start("test callback", waiting, Parked::callBack);
    }

    static void startLocks() throws Exception {
        Object left = new Left(), right = new Right(), signal = new Object();
        CountDownLatch holding = new CountDownLatch(2);
        Thread first = start("test left", null, () -> both(left, right, holding));
        start("test right", Thread.State.BLOCKED, () -> both(right, left, holding));
        await(first, Thread.State.BLOCKED);

        ReentrantLock lock = new ReentrantLock(), abandoned = new ReentrantLock();
        Thread notified = start("test notified", Thread.State.WAITING, () -> {
            synchronized (signal) {
                signal.wait();
            }
        });
        start("test holder", Thread.State.WAITING, () -> {
            lock.lock();
            synchronized (signal) {
                signal.notify();
                stay(true);
            }
        });
        await(notified, Thread.State.BLOCKED);
        start("test lock", Thread.State.WAITING, lock::lock);
        start("test gone", null, abandoned::lock).join();
        start("test abandoned", Thread.State.WAITING, abandoned::lock);
        start("test latch", Thread.State.WAITING, new CountDownLatch(1)::await);
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        startFrames();
        startLocks();
        System.gc();
        System.out.println("ready");
        System.in.read();
        Runtime.getRuntime().halt(0);
    }
}
