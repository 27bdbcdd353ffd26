// Heap COUNT [churn]: keeps COUNT old objects, and some young and large ones. Each line on stdin adds 5,000 more.
using System;
using System.Collections.Generic;
using System.Threading;

class Old { public Old Next; public long Value = 1; }
class Young { public Young Next; }
class Dropped { public Dropped Next; }
class Leak<T> { public Leak<T> Next; }
class Litter { public Litter Next; }
struct Cell { public int X, Y, Z; }

static class Heap {
    static Old old;
    static Young young;
    static Dropped dropped;
    static Leak<string> leak;
    static Litter litter;
    static readonly List<object> kept = new List<object>(1000);

    static void Drop() {
        for (int i = 0; i < 50000; i++)
            dropped = new Dropped { Next = dropped };
        GC.Collect();
        // One at a time, so that a stale word on a stack keeps no more than one.
        while (dropped != null) {
            Dropped next = dropped.Next;
            dropped.Next = null;
            dropped = next;
        }
    }

    static void Main(string[] arguments) {
        for (int i = int.Parse(arguments[0]); i > 0; i--)
            old = new Old { Next = old };
        for (int i = 0; i < 7; i++)
            kept.Add(new Cell[10000 * (i + 1)]);
        Drop();
        GC.Collect();
        for (int i = 0; i < 300; i++) {
            young = new Young { Next = young };
            kept.Add(new Cell[i % 5, 3]);
            kept.Add(new string('x', i));
        }
        if (arguments.Length > 1)
            new Thread(() => { for (int i = 0;; i++) litter = new Litter { Next = i % 1000 == 0 ? null : litter }; })
                { IsBackground = true }.Start();
        do {
            for (int i = 0; i < 5000; i++)
                leak = new Leak<string> { Next = leak };
            Console.WriteLine("ready");
        } while (Console.ReadLine() != null);
    }
}
