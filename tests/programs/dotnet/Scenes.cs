// Scenes for the .NET tests. The first argument picks one. Each prints "ready" and goes on until stdin closes.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Scenes;

public static class Program
{
    [DllImport("libc")] public static extern int gettid();

    public static Thread Start(string name, Action action)
    {
        var thread = new Thread(() => action()) { Name = name, IsBackground = true };
        thread.Start();
        return thread;
    }

    static readonly ManualResetEvent isReady = new(false);

    // A thread that collects without pause could keep the main one from ever printing.
    public static void Work(Action action) => Start("work", () => { isReady.WaitOne(); action(); });

    static void Main(string[] arguments)
    {
        Type.GetType("Scenes." + arguments[0]).GetMethod("Begin").Invoke(null, null);
        Console.WriteLine("ready");
        isReady.Set();
        Console.In.ReadToEnd();
    }
}

// Threads that print the runtime's own trace of themselves, and then sleep on the same line.
public static class Parked
{
    static readonly SemaphoreSlim arrived = new(0);
    static int sink;

    [MethodImpl(NoInlining)]
    public static int Park()
    {
        var frames = new StackTrace(1, true).GetFrames().Select(frame => new {
            type = frame.GetMethod().DeclaringType?.FullName, method = frame.GetMethod().Name,
            line = frame.GetFileLineNumber() });
        Console.WriteLine(JsonSerializer.Serialize(new { id = Program.gettid(), name = Thread.CurrentThread.Name, frames }));
        arrived.Release();
        Thread.Sleep(Timeout.Infinite);
        return sink;
    }

    class Box<T>
    {
        public class Lid<U>
        {
            [MethodImpl(NoInlining)] public static int Open<V>(T first, U[] second, ref V third, List<V> fourth) => Park() + 1;
        }
    }

    static void Generic()
    {
        double value = 0;
        Box<int>.Lid<string>.Open(1, null, ref value, null);
    }

    static void Library()
    {
        var numbers = new List<int> { 2, 1 };
        numbers.Sort((left, right) => Park());
    }

    static void Catch()
    {
        try {
            throw new InvalidOperationException();
        } catch (InvalidOperationException) {
            Park();
        }
    }

    static void Finally()
    {
        try {
            sink++;
        } finally {
            Park();
        }
    }

    static async Task Later(string unused) => await Task.Yield();

    static async Task Later(int count)
    {
        await Task.Yield();
        Park();
    }

    static IEnumerable<int> Numbers()
    {
        yield return Park();
    }

    static void Dynamic()
    {
        var method = new DynamicMethod("MadeAtRunTime", typeof(int), null);
        Emit(method.GetILGenerator());
        // Enough to have freed an earlier one.
        GC.Collect();
        GC.Collect();
        method.CreateDelegate<Func<int>>()();
    }

    static void Emit(ILGenerator il)
    {
        il.Emit(OpCodes.Call, typeof(Parked).GetMethod("Park"));
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Ret);
    }

    static void Emitted()
    {
        var type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Built"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Built").DefineType("Built.Proxy", TypeAttributes.Public);
        Emit(type.DefineMethod("Forward", MethodAttributes.Public | MethodAttributes.Static, typeof(int), null).GetILGenerator());
        type.CreateType().GetMethod("Forward").CreateDelegate<Func<int>>()();
    }

    public struct Token { public int Value; }

    // In a copy of this assembly, List<Token> belongs to the library but is loaded for the copy.
    public static void InCopy(Func<int> park)
    {
        new List<Token> { default }.ForEach(token => park());
    }

    static void Collectible()
    {
        string path = Path.Combine(AppContext.BaseDirectory, "Scenes.dll");
        var copy = new AssemblyLoadContext(null, true).LoadFromStream(new MemoryStream(File.ReadAllBytes(path)));
        copy.GetType("Scenes.Parked").GetMethod("InCopy").CreateDelegate<Action<Func<int>>>()(Park);
    }

    [DllImport("libc")] static extern unsafe void qsort(int* items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);
    [UnmanagedCallersOnly] static unsafe int Compare(int* left, int* right) => Park();

    static unsafe void Callback()
    {
        int* items = stackalloc int[sink + 100];
        qsort(items, 2, sizeof(int), &Compare);
    }

    // The loop is long enough for the method to be replaced while it is on the stack.
    static void Replaced()
    {
        for (int i = 0; i < 1000000; i++)
            if (i == 999999)
                Park();
    }

    // Its code has what such a replacement would need, before its map of IL offsets.
    static void Replaceable()
    {
        for (int i = 0; i < 3; i++)
            if (i == 2)
                Park();
    }

    public static void Begin()
    {
        Action[] shapes = { Generic, Library, Catch, Finally, Dynamic, Emitted, Collectible, Callback, Replaced,
                            Replaceable, Async, Iterator };
        foreach (var shape in shapes) {
            Program.Start("a long name, é世\U0001F600: " + shape.Method.Name, shape);
            arrived.Wait();
        }
    }

    static void Async() => Later(1).Wait();
    static void Iterator() => Numbers().ToList();
}

// Each thread prints its name and id once it holds what it is to hold.
public static class Locks
{
    class Ledger { }
    class Account<T> { }

    static readonly SemaphoreSlim arrived = new(0);

    static Thread Start(string name, Action<Action> action)
    {
        var thread = Program.Start(name, () => action(() => {
            Console.WriteLine($"{name} {Program.gettid()}");
            arrived.Release();
        }));
        arrived.Wait();
        return thread;
    }

    public static void Begin()
    {
        object ledger = new Ledger(), left = new Account<int>(), right = new int[1], signal = new(), orphan = new();
        var both = new Barrier(2);
        var holder = Start("holder", arrive => { lock (ledger) { arrive(); Thread.Sleep(Timeout.Infinite); } });
        Start("waiter", arrive => { arrive(); lock (ledger) { } });
        Start("timed", arrive => { arrive(); Monitor.TryEnter(ledger, 3600000); });
        Start("first", arrive => { lock (left) { arrive(); both.SignalAndWait(); lock (right) { } } });
        Start("second", arrive => { lock (right) { arrive(); both.SignalAndWait(); lock (left) { } } });
        Start("listener", arrive => { lock (signal) { arrive(); Monitor.Wait(signal); } });
        Start("joiner", arrive => { arrive(); holder.Join(); });
        Start("leaver", arrive => { Monitor.Enter(orphan); arrive(); }).Join();
        Start("abandoned", arrive => { arrive(); lock (orphan) { } });
#if !NET8
        Lock gate = new(), other = new();
        Start("keeper", arrive => { lock (gate) { arrive(); Thread.Sleep(Timeout.Infinite); } });
        Start("visitor", arrive => { lock (other) { arrive(); lock (gate) { } } });
#endif
        GC.Collect();
    }
}

// The main thread waits for a line on stdin, and then for a lock that another thread keeps for a while.
public static class Stalls
{
    class Ledger { }

    static void Serve(object ledger, SemaphoreSlim held)
    {
        Program.Start("holder", () => { lock (ledger) { held.Release(); Thread.Sleep(600); } });
        while (!held.Wait(0)) { }
        lock (ledger) { }
    }

    public static void Begin()
    {
        Console.WriteLine("ready");
        while (Console.ReadLine() != null) {
            Serve(new Ledger(), new SemaphoreSlim(0));
            Console.WriteLine("served");
        }
    }
}

public static class Lines
{
    [MethodImpl(NoInlining | AggressiveOptimization)]
    static ulong TwoLoops(ulong x, int count)
    {
        for (int i = 0; i < count; i++) x = x * x + 12345; // light
        for (int i = 0; i < 3 * count; i++) x = x * x + 12345; // heavy
        return x;
    }

    public static void Begin() => Program.Work(() => { for (ulong x = 1; ;) x = TwoLoops(x, 20011); });
}

public static class Garbage
{
    class Node { public Node Next; }

    static Node kept;

    public static void Begin()
    {
        for (int i = 0; i < 300000; i++)
            kept = new Node { Next = kept };
        Program.Work(() => { for (; ;) GC.Collect(); });
    }
}

public static class Allocation
{
    static readonly object[] kept = new object[2000];

    public static void Begin() => Program.Work(() => { for (int i = 0; ; i = (i + 1) % kept.Length) kept[i] = new int[8000]; });
}

// To stop a thread for a collection, the runtime signals it and may replace a return address on its stack.
public static class Interrupted
{
    public static void Begin()
    {
        Type.GetType("Scenes.Chains").GetMethod("Begin").Invoke(null, null);
        Program.Start("collect", () => { for (; ; Thread.Sleep(1)) GC.Collect(0); });
    }
}

public static class Faults
{
    class Cell { public int Value = 1; }

    [MethodImpl(NoInlining)] static int Read(Cell cell) => cell.Value;

    [MethodImpl(NoInlining)]
    static int Try()
    {
        try {
            return Read(null) + 1;
        } catch (NullReferenceException) {
            return 0;
        }
    }

    public static void Begin() => Program.Work(() => { for (; ;) Try(); });
}

// Code that is made, run and freed without end. Made_N is only ever called by CallN.
public static class Churn
{
    static Func<long, long> Make(int number)
    {
        var method = new DynamicMethod("Made_" + number, typeof(long), new[] { typeof(long) });
        var il = method.GetILGenerator();
        var top = il.DefineLabel();
        il.MarkLabel(top);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Call, typeof(Churn).GetMethod("Less"));
        il.Emit(OpCodes.Dup);
        il.Emit(OpCodes.Starg_S, (byte)0);
        il.Emit(OpCodes.Brtrue, top);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long, long>>();
    }

    public static long Turns = 1000000;
    [MethodImpl(NoInlining)] public static long Less(long count) => count - 1;
    [MethodImpl(NoInlining)] static long Call0() => Make(0)(Turns) + 1;
    [MethodImpl(NoInlining)] static long Call1() => Make(1)(Turns) + 1;
    [MethodImpl(NoInlining)] static long Call2() => Make(2)(Turns) + 1;

    public static void Begin() => Program.Work(() => {
        for (var calls = new Func<long>[] { Call0, Call1, Call2 }; ;) {
            calls[Random.Shared.Next(3)]();
            for (int i = 0; i < 2; i++) {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    });
}

public static class Compilation
{
    public static void Begin() => Program.Work(() => {
        for (; ;) {
            var method = new DynamicMethod("Long", typeof(long), new[] { typeof(long) });
            var il = method.GetILGenerator();
            il.Emit(OpCodes.Ldarg_0);
            for (int i = 0; i < 200; i++) {
                il.Emit(OpCodes.Ldarg_0);
                il.Emit(i % 2 == 0 ? OpCodes.Mul : OpCodes.Xor);
            }
            il.Emit(OpCodes.Ret);
            method.CreateDelegate<Func<long, long>>()(3);
        }
    });
}
