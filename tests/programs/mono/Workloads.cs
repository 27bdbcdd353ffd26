// Workloads WORK [SECONDS]: does one kind of work in a loop, after printing a line.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Demo {
    interface IShape { int Area(); int Sides<T>(); }
    struct Square : IShape { public int Side; public int Area() { return Side * Side; } public int Sides<T>() { return 4; } }
    class Circle : IShape { public int Area() { return 3; } public int Sides<T>() { return 1; } }
    class Node { public Node Next; public int Value = 1; }

    class Litter { ~Litter() { } }

    class Outer<T> {
        public class Inner {
            [MethodImpl(MethodImplOptions.NoInlining)]
            public static unsafe int Pick<U>(T first, U[] rest, ref long total, Dictionary<string, List<U>> index) {
                return Workloads.Shapes(new int[1, 1], (char)1, null) + 1;
            }
        }
    }

    public class Guest : MarshalByRefObject {
        public int Run(int round) { return Workloads.Emit("InDomain", round); }
        public int Stay() { return Workloads.Fib(24); }
    }

    public static class Workloads {
        static int sink;
        static volatile int zero = 0;
        static bool printsTrace;

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static int Fib(int n) { return n < 2 ? n : Fib(n - 1) + Fib(n - 2); }

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static unsafe int Shapes(int[,] grid, char letter, byte* bytes) {
            if (printsTrace) {
                foreach (StackFrame frame in new StackTrace().GetFrames())
                    Console.Write(frame.GetMethod().Name + " ");
                Console.WriteLine();
                printsTrace = false;
            }
            return Fib(22) + 1;
        }

        static unsafe void Names(int round) {
            long total = 0;
            sink += Outer<int>.Inner.Pick(1, new double[0], ref total, null);
            sink += Outer<string>.Inner.Pick("", new object[0], ref total, null);
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static int Deep(int depth) { return depth == 0 ? Fib(24) : Deep(depth - 1) + 1; }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Thrower(int depth) {
            try {
                if (depth == 0)
                    throw new InvalidOperationException();
                Thrower(depth - 1);
            } finally {
                sink += Fib(5);
            }
        }

        static void Throw(int round) {
            try { Thrower(3); } catch (InvalidOperationException) when (Fib(5) > 0) { sink++; }
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static Node Nothing() { return null; }
        [MethodImpl(MethodImplOptions.NoInlining)]
        static int Dereference(Node node) { return node.Next.Value; }
        // Here the faulting instruction follows a call, so it looks like a return address.
        [MethodImpl(MethodImplOptions.NoInlining)]
        static int DereferenceResult() { return Nothing().Value; }
        [MethodImpl(MethodImplOptions.NoInlining)]
        static int Divide(int divisor) { return 100 / divisor; }

        static void Fault(int round) {
            try { sink += Dereference(new Node()); } catch (NullReferenceException) { }
            try { sink += DereferenceResult(); } catch (NullReferenceException) { }
            try { sink += Divide(zero); } catch (DivideByZeroException) { }
        }

        delegate int Comparer(IntPtr left, IntPtr right);
        [DllImport("libc")]
        static extern void qsort(int[] items, IntPtr count, IntPtr size, Comparer comparer);
        static int Compare(IntPtr left, IntPtr right) { return Marshal.ReadInt32(left) - Marshal.ReadInt32(right) + Fib(6) - 8; }
        static readonly Comparer comparer = Compare;

        static void Callback(int round) {
            var items = new int[2000];
            for (int i = 0; i < items.Length; i++)
                items[i] = i * 7919 % 2003;
            qsort(items, (IntPtr)items.Length, (IntPtr)4, comparer);
        }

        [MethodImpl(MethodImplOptions.NoInlining)] public static int Zero(int n) { return Fib(n) + 1; }
        [MethodImpl(MethodImplOptions.NoInlining)] public static int One(int n) { return Fib(n) + 1; }
        [MethodImpl(MethodImplOptions.NoInlining)] public static int Two(int n) { return Fib(n) + 1; }

        // Each method's name says what it calls, so a stale name shows.
        public static int Emit(string prefix, int round) {
            string callee = new[] { "Zero", "One", "Two" }[round % 3];
            var method = new DynamicMethod(prefix + "Calls" + callee, typeof(int), new[] { typeof(int) });
            ILGenerator il = method.GetILGenerator();
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Call, typeof(Workloads).GetMethod(callee));
            il.Emit(OpCodes.Ret);
            return ((Func<int, int>)method.CreateDelegate(typeof(Func<int, int>)))(27);
        }

        static void EmitAndDrop(int round) {
            sink += Emit("", round);
            GC.Collect(0);
            GC.WaitForPendingFinalizers();
        }

        static void Domains(int round) {
            AppDomain domain = AppDomain.CreateDomain("guest");
            var guest = (Guest)domain.CreateInstanceAndUnwrap(typeof(Guest).Assembly.FullName, "Demo.Guest");
            for (int i = 0; i < 30; i++)
                sink += guest.Run(round) + guest.Stay();
            AppDomain.Unload(domain);
        }

        static void Collect(int round) {
            Node head = null;
            for (int i = 0; i < 200000; i++)
                head = new Node { Next = head };
            sink += head.Value;
        }

        static void Compile(int round) {
            var method = new DynamicMethod("Big", typeof(int), new[] { typeof(int) });
            ILGenerator il = method.GetILGenerator();
            for (int i = 0; i < 1000; i++) {
                Label next = il.DefineLabel();
                il.Emit(OpCodes.Ldarg_0);
                il.Emit(OpCodes.Brtrue, next);
                il.Emit(OpCodes.Ldc_I4, i);
                il.Emit(OpCodes.Ret);
                il.MarkLabel(next);
            }
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ret);
            sink += ((Func<int, int>)method.CreateDelegate(typeof(Func<int, int>)))(0);
        }

        static readonly IShape[] shapes = { new Square(), new Circle() };

        static void Dispatch(int round) {
            Func<int> area = shapes[0].Area;
            for (int i = 0; i < 100000; i++)
                sink += shapes[i & 1].Area() + shapes[i & 1].Sides<int>() + shapes[i & 1].Sides<long>() + area();
        }

        // Checks its own results, so that harm from a profiler shows.
        static void Churn(int round) {
            if (round == 0)
                new Thread(() => { for (;;) Collect(0); }) { IsBackground = true }.Start();
            new Litter();
            Compile(round);
            if (round % 8 == 7)
                GC.WaitForPendingFinalizers();
            if (Emit("", round) != 196419)
                Environment.Exit(3);
        }

        static void Library(int round) {
            var words = new List<string>();
            for (int i = 0; i < 500; i++)
                words.Add(string.Format("{0:x} {1}", i * 7919, i / 3.0));
            words.Sort(StringComparer.Ordinal);
        }

        static readonly Dictionary<string, Action<int>> works = new Dictionary<string, Action<int>> {
            { "names", Names }, { "deep", round => Deep(100) }, { "throw", Throw }, { "fault", Fault },
            { "callback", Callback }, { "emit", EmitAndDrop }, { "domains", Domains }, { "collect", Collect },
            { "compile", Compile }, { "dispatch", Dispatch }, { "churn", Churn }, { "library", Library },
            { "sleep", round => Thread.Sleep(20) },
        };

        static int Main(string[] arguments) {
            Action<int> work = works[arguments[0]];
            double seconds = arguments.Length > 1 ? double.Parse(arguments[1]) : 600;
            printsTrace = arguments[0] == "names";
            if (!printsTrace)
                Console.WriteLine("ready");
            var watch = Stopwatch.StartNew();
            for (int round = 0; round == 0 || watch.Elapsed.TotalSeconds < seconds; round++)
                work(round);
            return 0;
        }
    }
}
