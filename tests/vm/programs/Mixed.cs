// Managed code that calls native code that calls managed code, with collections and exceptions on the way.
// Usage: Mixed.exe [ROUNDS]
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Mixed
{
    delegate int Comparison(IntPtr left, IntPtr right);

    [DllImport("libc.so.6")]
    static extern void qsort(int[] values, IntPtr count, IntPtr size, Comparison compare);

    static readonly Comparison comparison = Compare;
    public static volatile int sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Fib(int n) => n < 2 ? n : Fib(n - 1) + Fib(n - 2);

    static int Compare(IntPtr left, IntPtr right) => Fib(12) * (Marshal.ReadInt32(left) - Marshal.ReadInt32(right));

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Sort()
    {
        var values = new int[64];
        for (int i = 0; i < values.Length; i++)
            values[i] = i * 7919 % 101;
        qsort(values, (IntPtr)values.Length, (IntPtr)sizeof(int), comparison);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Allocate()
    {
        var names = new Dictionary<string, double>();
        for (int i = 0; i < 300; i++)
            names[i.ToString()] = Math.Sqrt(i);
        sink = names.Count;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail(int round)
    {
        try {
            if (round % 2 == 0)
                throw new InvalidOperationException();
        } catch (InvalidOperationException) {
            sink = Fib(15);
        } finally {
            sink = Fib(16);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Idle() => Thread.Sleep(Timeout.Infinite);

    static void Main(string[] arguments)
    {
        new Thread(Idle) { Name = "Sleeper", IsBackground = true }.Start();
        int rounds = arguments.Length > 0 ? int.Parse(arguments[0]) : -1;
        for (int round = 0; round != rounds; round++) {
            Sort();
            Allocate();
            Fail(round);
            if (round == 1)
                Console.WriteLine("ready");
        }
    }
}
