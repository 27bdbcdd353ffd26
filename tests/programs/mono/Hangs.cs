// Plants every kind of managed hang. Each thread that is to block prints "NAME ID OWNER", where the owner is
// the id that the holder gave for itself, 0 for nobody, or -1 for one that has exited. Then comes "ready".
// With "churn", teams fight over locks of their own while the collector runs; each new member prints
// "TEAM ID 0". With "pool", the pool's workers block.
// With "collect", collections keep interrupting the hangs.
using System;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Bank {
    class Account {}
    class Ledger {}
    class Vault<T> {}
    class Team0 {}
    class Team1 {}
    class Team2 {}

    class Teller {
        [MethodImpl(MethodImplOptions.Synchronized)]
        public void Serve(Action then) { then(); }
        [MethodImpl(MethodImplOptions.Synchronized)]
        public static void Open(Action then) { then(); }
    }

    static class Rates {
        static Rates() { Hangs.HoldForGood(); }
        [MethodImpl(MethodImplOptions.NoInlining)]
        public static void Load() {}
    }

    static class Hangs {
        const string Prefix = "PaymentProcessor-";
        static readonly Semaphore progress = new Semaphore(0, 1000);
        static volatile int holder;
        public static volatile object garbage;

        static int OwnId() { return int.Parse(File.ReadAllText("/proc/thread-self/stat").Split(new[] { ' ' })[0]); }

        static void SayHeld() {
            holder = OwnId();
            progress.Release();
        }

        public static void HoldForGood() {
            SayHeld();
            Thread.Sleep(Timeout.Infinite);
        }

        static Thread Start(string name, Action work) {
            var thread = new Thread(() => work()) { Name = Prefix + name, IsBackground = true };
            thread.Start();
            progress.WaitOne();
            return thread;
        }

        static int Hold(Action take) {
            Start("holder", () => { take(); HoldForGood(); });
            return holder;
        }

        static void Block(string name, Func<int> owner, Action wait) {
            Start(name, () => {
                int id = OwnId();
                Console.WriteLine("{0} {1} {2}", name, id, owner());
                progress.Release();
                wait();
                Environment.Exit(1);
            });
        }

        static void Block(string name, int owner, Action wait) { Block(name, () => owner, wait); }
        static void Contend(string name, Action take) { Block(name, Hold(take), take); }

        static int MakeCycle(string name, Action<int, Action> take) {
            var ids = new int[2];
            var go = new ManualResetEvent(false);
            foreach (int i in new[] { 0, 1 })
                Start(name + i, () => take(i, () => {
                    ids[i] = OwnId();
                    progress.Release();
                    go.WaitOne();
                    Console.WriteLine("{0}{1} {2} {3}", name, i, ids[i], ids[1 - i]);
                    progress.Release();
                    take(1 - i, () => Environment.Exit(1));
                }));
            go.Set();
            progress.WaitOne();
            progress.WaitOne();
            return ids[0];
        }

        static void Lock(object target, Action then) {
            lock (target)
                then();
        }

        static void PlantOwned() {
            object[] books = { new Account(), new Ledger() };
            Block("bystander", MakeCycle("monitors", (i, then) => Lock(books[i], then)), () => Monitor.Enter(books[0]));
            ReaderWriterLockSlim[] slim = { new ReaderWriterLockSlim(), new ReaderWriterLockSlim() };
            Block("reader", MakeCycle("slim", (i, then) => { slim[i].EnterWriteLock(); then(); }), slim[0].EnterReadLock);
            var vault = new Vault<int>();
            Contend("timed", () => Monitor.TryEnter(vault, 100000000));
            var teller = new Teller();
            Contend("synchronized", () => teller.Serve(HoldForGood));
            Contend("static", () => Teller.Open(HoldForGood));
            Contend("initializer", () => Rates.Load());
            var mutex = new Mutex();
            Contend("mutex", () => mutex.WaitOne());
            Contend("upgradeable", new ReaderWriterLockSlim().EnterUpgradeableReadLock);
            Thread endless = Start("endless", HoldForGood);
            Block("join", holder, endless.Join);
        }

        static void PlantUnowned() {
            var read = new ReaderWriterLockSlim();
            Hold(read.EnterReadLock);
            Block("after_reader", 0, read.EnterWriteLock);
            var account = new Account();
            Block("pulse", 0, () => Lock(account, () => Monitor.Wait(account)));
            Block("event", 0, () => new ManualResetEvent(false).WaitOne());
            Block("semaphore", 0, () => new Semaphore(0, 1).WaitOne());
        }

        // Each waiter is there before its lock's owner, or it would be given the owner's small id and get in.
        static void Abandon(string name) {
            var target = new Ledger();
            var go = new ManualResetEvent(false);
            Block(name, -1, () => { go.WaitOne(); progress.Release(); Monitor.Enter(target); });
            Start("leaver", () => { Monitor.Enter(target); SayHeld(); }).Join();
            while (Directory.Exists("/proc/self/task/" + holder))
                Thread.Sleep(1);
            go.Set();
            progress.WaitOne();
        }

        static void PlantAfterExits() {
            Abandon("reused");
            Start("heir", HoldForGood);
            var late = new Account();
            Contend("late", () => Lock(late, HoldForGood));
            Abandon("orphan");
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void WorkUnderLock() {
            for (int i = 0; i < 20; i++)
                garbage = new byte[1000];
            Thread.Sleep(1);
        }

        // Each lock has its own team, so an owner from another team is wrong. Members come and go.
        static void Join(int team, object[] locks) {
            new Thread(() => {
                Console.WriteLine("team{0} {1} 0", team, OwnId());
                for (int turn = 0; turn < 100; turn++) {
                    lock (locks[team])
                        WorkUnderLock();
                    Thread.Yield();
                }
                Join(team, locks);
            }) { Name = "team" + team, IsBackground = true }.Start();
        }

        static void WaitForReply(object gate) { Lock(gate, () => {}); }

        static void Main(string[] arguments) {
            string mode = arguments.Length > 0 ? arguments[0] : "";
            if (mode == "churn") {
                object[] locks = { new Team0(), new Team1(), new Team2() };
                for (int i = 0; i < 30; i++)
                    Join(i % 3, locks);
            } else if (mode == "pool") {
                ThreadPool.SetMinThreads(4, 4);
                var gate = new Ledger();
                Hold(() => Monitor.Enter(gate));
                for (int i = 0; i < 500; i++)
                    ThreadPool.QueueUserWorkItem(WaitForReply, gate);
            } else {
                PlantOwned();
                PlantUnowned();
                PlantAfterExits();
                if (mode == "collect")
                    Start("collector", () => {
                        for (progress.Release();; Thread.Sleep(20))
                            GC.Collect(0);
                    });
            }
            Console.WriteLine("ready");
            Console.ReadLine();
        }
    }
}
