// Churn KIND: does a fixed amount of work, with events of one kind among it, and prints the seconds that took.
using System;
using System.Diagnostics;

static class Churn
{
    public static object kept;
    static double sum;

    static void Work(int turns)
    {
        for (int i = 0; i < turns; i++)
            sum += Math.Sqrt(i);
    }

    static void Main(string[] words)
    {
        var clock = Stopwatch.StartNew();
        if (words[0] == "alloc") {
            for (int i = 0; i < 10000000; i++) {
                kept = new int[8];
                Work(40);
            }
        } else {
            for (int i = 0; i < 50000; i++) {
                try { throw new InvalidOperationException(); } catch (Exception) { Work(8000); }
            }
        }
        Console.WriteLine(clock.Elapsed.TotalSeconds);
    }
}
