// Gaps.exe METHODS: gaps.c's loop under 50 managed frames, after compiling that many other methods.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection.Emit;

static class Gaps
{
    static readonly List<Delegate> Kept = new List<Delegate>();

    static double Now() => (double)Stopwatch.GetTimestamp() / Stopwatch.Frequency;

    static int Descend(int left)
    {
        while (left == 0) {
            double start = Now(), last = start, missing = 0;
            while (last < start + 0.02) {
                double now = Now();
                missing += now - last > 0.5e-6 ? now - last : 0;
                last = now;
            }
            Console.WriteLine("{0} {1}", start, missing / (last - start));
        }
        return Descend(left - 1) + 1;
    }

    static void Main(string[] words)
    {
        for (int i = int.Parse(words[0]); i > 0; i--) {
            var method = new DynamicMethod("Filler" + i, typeof(void), null);
            method.GetILGenerator().Emit(OpCodes.Ret);
            Kept.Add(method.CreateDelegate(typeof(Action)));
        }
        Descend(50);
    }
}
