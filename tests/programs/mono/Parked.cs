// Waits under JIT-compiled and precompiled frames until stdin ends.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

static class Parked
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Compare(int left, int right)
    {
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
        return left - right;
    }

    static void Main()
    {
        new List<int> { 2, 1 }.Sort(Compare);
    }
}
