// Makes events of one kind after a line on stdin, and prints its own counts as NAME=COUNT.
#pragma warning disable 649
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

class Small { public long A, B; }
class Wide { public long A, B, C, D, E, F, G, H, I, J, K, L; }
class Refusal : Exception { }
interface IShape { int Area(); }
struct Square : IShape { public int Side; public int Area() { return Side * Side; } }
class Cell<T> { [MethodImpl(MethodImplOptions.NoInlining)] public static string Describe() { return typeof(T).Name; } }

static class Events
{
    const MethodImplOptions Frame = MethodImplOptions.NoInlining;
    static object kept;
    static Small nothing = null;

    [MethodImpl(Frame)] static void Refuse() { throw new Refusal(); }
    [MethodImpl(Frame)] static void Misuse() { throw new InvalidOperationException(); }
    [MethodImpl(Frame)] static void Dereference() { nothing.A++; }
    [MethodImpl(Frame)] static void Counted(int turn) { kept = turn < 0 ? kept : null; }
    [MethodImpl(Frame)] static void Twin(int number) { kept = null; }
    [MethodImpl(Frame)] static void Twin(string text) { kept = text; }
    [MethodImpl(Frame)] static void Late() { kept = new List<Square>(); }

    [MethodImpl(Frame)]
    static void Try(Action action, int times, string name)
    {
        int caught = 0;
        for (int i = 0; i < times; i++) {
            try { action(); } catch (Exception) { caught++; }
            if (i % 10 == 0)
                Thread.Sleep(1);
        }
        Console.WriteLine("{0}={1}", name, caught);
    }

    [MethodImpl(Frame)]
    static void Allocate(Func<object> make, int size, int bytes, string name)
    {
        for (int done = 0; done < bytes; done += size) {
            kept = make();
            if (done / 100000 != (done + size) / 100000)
                Thread.Sleep(1);
        }
        Console.WriteLine("{0}={1}", name, bytes);
    }

    [MethodImpl(Frame)]
    static void Collect()
    {
        int minor = GC.CollectionCount(0), major = GC.CollectionCount(1);
        for (int i = 0; i < 5; i++)
            GC.Collect(i % 2);
        for (int i = 0; i < 3000; i++)
            kept = new byte[4000];
        Console.WriteLine("minor={0}\nmajor={1}", GC.CollectionCount(0) - minor, GC.CollectionCount(1) - major);
    }

    [MethodImpl(Frame)]
    static void Link()
    {
        IShape shape = new Square { Side = 2 };
        Func<string>[] all = { Cell<string>.Describe, Cell<Small>.Describe, Cell<Wide>.Describe };
        foreach (var describe in all)
            kept = describe() + shape.Area();
        Late();
    }

    static void Main(string[] words)
    {
        Counted(0);
        Twin(0);
        Twin("");
        Console.WriteLine("{0}", "ready");
        Console.ReadLine();
        if (words[0] == "exceptions") {
            var other = new Thread(() => Try(Misuse, 100, "System.InvalidOperationException"));
            other.Start();
            other.Join();
            Try(Refuse, 300, "Refusal");
            Try(Dereference, 50, "System.NullReferenceException");
        } else if (words[0] == "alloc") {
            Allocate(() => new Small(), 32, 4000000, "Small");
            Allocate(() => new Wide(), 112, 3000000, "Wide");
            Allocate(() => new int[242], 1000, 2000000, "int[]");
            Allocate(() => new byte[99968], 100000, 5000000, "byte[]");
        } else if (words[0] == "gc") {
            Collect();
        } else if (words[0] == "calls") {
            for (int i = 0; i < 77; i++)
                Counted(i);
        } else {
            Link();
        }
        Console.WriteLine("done");
        Console.ReadLine();
    }
}
