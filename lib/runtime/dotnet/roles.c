#include "runtime/dotnet/roles.h"

const struct role_rule clr_role_rules[] = {
    {.pattern = "coreclr_execute_assembly", .kinds = NAME_NATIVE, .roles = ROLE_RUNTIME},
    {.pattern = "MethodDesc::JitCompileCode*", .kinds = NAME_NATIVE, .roles = ROLE_JIT | ROLE_RUNTIME},
    {.pattern = "MethodDesc::DoPrestub*", .kinds = NAME_NATIVE, .roles = ROLE_JIT | ROLE_RUNTIME},
    {.pattern = ".NET Tiered Com*", .kinds = NAME_THREAD, .roles = ROLE_JIT},
    {.pattern = "*GCHeap::GarbageCollect*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = "*GCHeap::WaitUntilGCComplete*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    /* Called when a thread's allocation buffer is used up. Most collections start here. */
    {.pattern = "*GCHeap::Alloc*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    /* Where a thread waits while the others are stopped. */
    {.pattern = "Thread::RareDisablePreemptiveGC*", .kinds = NAME_NATIVE, .roles = ROLE_GC},
    {.pattern = ".NET Server GC", .kinds = NAME_THREAD, .roles = ROLE_GC | ROLE_RUNTIME},
    {.pattern = ".NET BGC", .kinds = NAME_THREAD, .roles = ROLE_GC | ROLE_RUNTIME},
    {.pattern = "*..cctor()", .kinds = NAME_MANAGED, .roles = ROLE_STATIC_CONSTRUCTOR},
    {.pattern = "System.Reflection.Assembly.Load*", .kinds = NAME_MANAGED, .roles = ROLE_LOAD},
    {.pattern = "System.Reflection.RuntimeAssembly.InternalLoad*", .kinds = NAME_MANAGED, .roles = ROLE_LOAD},
    {.pattern = "System.Runtime.Loader.AssemblyLoadContext.Load*", .kinds = NAME_MANAGED, .roles = ROLE_LOAD},
    {.pattern = "System.Environment.Exit(*", .kinds = NAME_MANAGED, .roles = ROLE_EXIT},
    {.pattern = "System.Threading.Thread.Sleep*", .kinds = NAME_MANAGED, .roles = ROLE_SLEEP},
    {.pattern = "System.Threading.Monitor.*Enter*", .kinds = NAME_MANAGED, .roles = ROLE_LOCK},
    {.pattern = "System.Threading.Lock.*Enter*", .kinds = NAME_MANAGED, .roles = ROLE_LOCK},
    {.pattern = "System.Threading.PortableThreadPool.WorkerThread.WorkerThreadStart(*",
     .kinds = NAME_MANAGED,
     .roles = ROLE_POOL_WORKER},
    {.pattern = "System.Threading.LowLevelLifoSemaphore.Wait*", .kinds = NAME_MANAGED, .roles = ROLE_IDLE},
    {.pattern = "System.Threading.PortableThreadPool.GateThread.GateThreadStart(*",
     .kinds = NAME_MANAGED,
     .roles = ROLE_IDLE},
    {.pattern = "System.Threading.TimerQueue.TimerThread(*", .kinds = NAME_MANAGED, .roles = ROLE_IDLE},
    {.pattern = "Interop.Sys.WaitForSocketEvents(*", .kinds = NAME_MANAGED, .roles = ROLE_IDLE},
    {.pattern = NULL},
};
