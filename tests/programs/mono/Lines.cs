// Lines trace: prints "METHOD FILE LINE" for each caller of Spin, which needs `mono --debug`.
// Lines spin: stays in Spin under the same callers. Lines loops: runs two loops that cost 1:3.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Runtime.CompilerServices;

struct Pair<T> {
    public T Value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Visit<U>(U other, Func<int> next) {
        int result = Lines.Idle(1);
        result += next();
        return result + Lines.Idle(2);
    }
}

static class Lines {
    static volatile int sink;
    static bool traces;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Idle(int n) { return n; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Spin() {
        if (traces) {
            foreach (StackFrame frame in new StackTrace(1, true).GetFrames())
                Console.WriteLine("{0} {1} {2}", frame.GetMethod().Name, Path.GetFileName(frame.GetFileName()),
                                  frame.GetFileLineNumber());
            return 0;
        }
        Console.WriteLine("ready");
        for (;;)
            sink++;
    }

    static IEnumerable<int> Items() {
        yield return Idle(1);
        yield return Spin();
        yield return Idle(3);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Guarded() {
        try {
            foreach (int item in Items())
                sink += item;
        } catch (IOException) {
            sink--;
        } finally {
            sink += Idle(4);
        }
        return sink;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Shared<T>(T value) where T : class {
        Idle(5);
        // The call is the last instruction of its line, so its return address is on the next.
        new Pair<int>().Visit(1.5, () => Elsewhere() + 1);
        Idle(6);
        return 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Loops(int x) {
        for (int i = 0; i < 100000; i++) x = x * 31 + i; // once
        for (int i = 0; i < 300000; i++) x = x * 31 + i; // thrice
        return x;
    }

    static int Main(string[] arguments) {
        traces = arguments[0] == "trace";
        if (arguments[0] != "loops")
            return Shared("") - 1;
        Console.WriteLine("ready");
        for (;;)
            sink = Loops(sink);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Elsewhere() {
        Idle(7);
#line 70000 "Generated.cs"
        Idle(8);
#line 12 "Generated.cs"
        return Guarded() + 1;
    }
}
