// A loop that freezes once for each argument, and prints "CAUSE START_MS DURATION_MS" after each.
// $SLOW_LIBRARY is freezes_library.c, built.
using System;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Settings
{
    public static long Value;

    static Settings()
    {
        Value = Freezes.Spin(Freezes.FreezeMs);
    }
}

class Node
{
    public Node Next;
}

static class Freezes
{
    public const int FreezeMs = 400;
    const MethodImplOptions Separate = MethodImplOptions.NoInlining;

    static readonly Stopwatch clock = Stopwatch.StartNew();
    static readonly object gate = new object();
    static readonly int[] pipeEnds = new int[2];
    static Node heap;
    static Type generated;

    [DllImport("libc")] static extern int pipe(int[] ends);
    [DllImport("libc")] static extern IntPtr read(int fd, byte[] bytes, IntPtr size);
    [DllImport("libc")] static extern IntPtr write(int fd, byte[] bytes, IntPtr size);
    [DllImport("libdl.so.2")] static extern IntPtr dlopen(string path, int flags);

    [MethodImpl(Separate)]
    public static long Spin(int milliseconds)
    {
        long sum = 0;
        for (long end = clock.ElapsedMilliseconds + milliseconds; clock.ElapsedMilliseconds < end;)
            for (int i = 0; i < 20000; i++)
                sum += i ^ sum;
        return sum;
    }

    [MethodImpl(Separate)]
    static void FreezeCpu() { Spin(FreezeMs); }

    [MethodImpl(Separate)]
    static void FreezeSleep() { Thread.Sleep(FreezeMs); }

    [MethodImpl(Separate)]
    static void HoldTheLock()
    {
        lock (gate) {
            write(pipeEnds[1], new byte[1], (IntPtr)1);
            Spin(FreezeMs);
        }
    }

    [MethodImpl(Separate)]
    static void FreezeLock()
    {
        new Thread(HoldTheLock) { Name = "holder" }.Start();
        read(pipeEnds[0], new byte[1], (IntPtr)1);
        lock (gate) { }
    }

    [MethodImpl(Separate)]
    static void FreezeIo()
    {
        new Thread(() => { Thread.Sleep(FreezeMs); write(pipeEnds[1], new byte[1], (IntPtr)1); }).Start();
        read(pipeEnds[0], new byte[1], (IntPtr)1);
    }

    [MethodImpl(Separate)]
    static void FreezeGc()
    {
        for (long end = clock.ElapsedMilliseconds + FreezeMs; clock.ElapsedMilliseconds < end;)
            GC.Collect();
    }

    // The collections are another thread's, and this one only wants a little time of its own.
    [MethodImpl(Separate)]
    static void FreezeGcElsewhere()
    {
        var collector = new Thread(FreezeGc) { Name = "collector" };
        collector.Start();
        while (collector.IsAlive)
            Spin(1);
    }

    [MethodImpl(Separate)]
    static void FreezeJit()
    {
        long end = clock.ElapsedMilliseconds + FreezeMs;
        foreach (MethodInfo method in generated.GetMethods(BindingFlags.Static | BindingFlags.Public))
            if (clock.ElapsedMilliseconds < end)
                method.Invoke(null, new object[] { 3 });
    }

    [MethodImpl(Separate)]
    static long ReadSettings() { return Settings.Value; }

    [MethodImpl(Separate)]
    static void FreezeStaticConstructor() { ReadSettings(); }

    [MethodImpl(Separate)]
    static void FreezeLibraryLoad() { dlopen(Environment.GetEnvironmentVariable("SLOW_LIBRARY"), 2); }

    static void GenerateMethods()
    {
        TypeBuilder type = AppDomain.CurrentDomain
            .DefineDynamicAssembly(new AssemblyName("Generated"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Generated").DefineType("Big");
        for (int i = 0; i < 800; i++) {
            ILGenerator il = type.DefineMethod("M" + i, MethodAttributes.Public | MethodAttributes.Static,
                                               typeof(int), new[] { typeof(int) }).GetILGenerator();
            il.Emit(OpCodes.Ldarg_0);
            for (int step = 0; step < 2000; step++) {
                il.Emit(OpCodes.Ldarg_0);
                il.Emit(step % 2 == 0 ? OpCodes.Div : OpCodes.Add);
            }
            il.Emit(OpCodes.Ret);
        }
        generated = type.CreateType();
    }

    static void Freeze(string name)
    {
        switch (name) {
        case "cpu": FreezeCpu(); break;
        case "sleep": FreezeSleep(); break;
        case "lock": FreezeLock(); break;
        case "io": FreezeIo(); break;
        case "gc": FreezeGc(); break;
        case "gc-elsewhere": FreezeGcElsewhere(); break;
        case "jit": FreezeJit(); break;
        case "static-constructor": FreezeStaticConstructor(); break;
        case "library-load": FreezeLibraryLoad(); break;
        default: throw new ArgumentException(name);
        }
    }

    [MethodImpl(Separate)]
    static void WaitForEvents() { Thread.Sleep(20); }

    static void Main(string[] names)
    {
        pipe(pipeEnds);
        GenerateMethods();
        for (int i = 0; i < 2000000; i++)
            heap = new Node { Next = heap };
        Console.WriteLine("ready {0:F1}", 0.0);
        for (int next = 0; next <= names.Length; next++) {
            for (int i = 0; i < 12; i++)
                WaitForEvents();
            if (next == names.Length)
                break;
            double start = clock.Elapsed.TotalMilliseconds;
            Freeze(names[next]);
            Console.WriteLine("{0} {1:F1} {2:F1}", names[next], start, clock.Elapsed.TotalMilliseconds - start);
        }
    }
}
