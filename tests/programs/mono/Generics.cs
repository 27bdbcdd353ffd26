// Instances of generic code for a full-AOT image to describe. Most need no class of another assembly.
struct Point { public int X; }

struct Pair<T, U> {
    public T First;
    public U Pick<V>(V[,] grid, ref T other, Box<V> box) { return default(U); }
}

class Box<T> {
    public class Inner<U> { public static unsafe int Count(T[] items, U other, Point* at) { return items.Length; } }

    public T Get(int index) {
        try {
            return new Pair<Point, T>().Pick<Pair<T, Point>>(null, ref Generics.Origin, null);
        } finally {
            Generics.Origin.X++;
        }
    }
}

static class Generics {
    public static Point Origin;

    static unsafe void Main() {
        new Box<Point>().Get(1);
        new Box<Box<Point[]>>().Get(2);
        Box<Pair<Point, Point>>.Inner<Point>.Count(null, Origin, null);
    }
}
