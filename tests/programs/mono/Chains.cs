// Chains WORK: short calls whose possible chains the names tell, since AFirst alone calls ASecond, and so on.
// Both sides call at the same depths, so a frame that was left over from the other side shows.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Made {
    public int Value;
    [MethodImpl(MethodImplOptions.NoInlining)] public Made(int n) { Value = Chains.BThird(n); }
}

static class Chains {
    const MethodImplOptions Whole = MethodImplOptions.NoInlining;
    static int sink;

    [MethodImpl(Whole)] static int AThird(int n) { return n + 1; }
    [MethodImpl(Whole)] static int ASecond(int n) { return AThird(n) + 1; }
    [MethodImpl(Whole)] static int AFirst(int n) { long wide = n; return ASecond((int)wide) + 1; }
    [MethodImpl(Whole)] public static int BThird(int n) { return n + 2; }
    [MethodImpl(Whole)] static int BSecond(int n) { return new Made(n).Value + 1; }
    [MethodImpl(Whole)] static int BFirst(int n) { return BSecond(n) + 1; }

    [MethodImpl(Whole)] static void Throw() { throw new InvalidOperationException(); }
    [MethodImpl(Whole)] static void Guard() { try { Throw(); } finally { Cleanup(); } }
    [MethodImpl(Whole)] static void Cleanup() { Burn(300); }
    [MethodImpl(Whole)] static void Catch() { try { Guard(); } catch (InvalidOperationException) { sink++; } }

    delegate int Comparer(IntPtr left, IntPtr right);
    [DllImport("libc")] static extern void qsort(int[] items, IntPtr count, IntPtr size, Comparer comparer);
    static readonly Comparer comparer = Compare;
    static int Compare(IntPtr left, IntPtr right) { Burn(20); return 1; }
    [MethodImpl(Whole)] static void Sort() { qsort(new int[20], (IntPtr)20, (IntPtr)4, comparer); }

    [MethodImpl(Whole)] static void Burn(int n) { for (int i = 0; i < n; i++) sink += i; }
    [MethodImpl(Whole)] static void Once() { Burn(10000); }
    [MethodImpl(Whole)] static void Thrice() { Burn(30000); }

    static readonly Predicate<string> test = Test;
    static bool Test(string item) { Burn(100); return false; }
    [MethodImpl(Whole)] static void Find() { sink += Array.FindIndex(new string[100], test); }

    [MethodImpl(Whole)]
    static void Deep(int depth) {
        if (depth > 0) {
            Deep(depth - 1);
        } else {
            Console.WriteLine("ready");
            Thread.Sleep(Timeout.Infinite);
        }
        sink++;
    }

    [MethodImpl(Whole)]
    static void Mix() {
        for (int i = 0; i < 300; i++)
            sink += AFirst(i) + BFirst(i);
        Catch();
        Sort();
    }

    static void Main(string[] arguments) {
        if (arguments[0] == "deep")
            Deep(int.Parse(arguments[1]));
        bool mixes = arguments[0] == "mix", finds = arguments[0] == "find";
        for (bool isFirst = true;; isFirst = false) {
            if (mixes) {
                Mix();
            } else if (finds) {
                Find();
            } else {
                Once();
                Thrice();
            }
            if (isFirst)
                Console.WriteLine("ready");
        }
    }
}
