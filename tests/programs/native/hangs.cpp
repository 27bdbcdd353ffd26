// Plants every kind of native hang. Each thread that is to block prints "NAME ID OWNER", where the owner is
// the id that the holder gave for itself, 0 for nobody, or -1 for one that has exited. Then comes "ready".
// With a number, that many more threads queue for one mutex. With "churn", threads fight over some locks.
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>

#define NOINLINE __attribute__((noinline))
using task = std::function<void()>;

pthread_mutex_t accounts, ledger, journal, relocked, orphaned, crowded, kinds[6];
pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, shared = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;
pthread_once_t onces[2];
sem_t empty, progress;
std::atomic<int> holder;

static int own_id()
{
    return (int)syscall(SYS_gettid);
}

static void rest()
{
    for (;;)
        pause();
}

static void say_held()
{
    holder = own_id();
    sem_post(&progress);
}

static pthread_t start(const std::string &name, const task &work)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    auto run = [](void *pointer) -> void * {
        (*static_cast<task *>(pointer))();
        return nullptr;
    };
    task *named = new task([=] {
        prctl(PR_SET_NAME, name.c_str());
        work();
    });
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run, named) != 0)
        abort();
    sem_wait(&progress);
    return thread;
}

static int hold(const task &take)
{
    start("holder", [=] {
        take();
        say_held();
        rest();
    });
    return holder;
}

static void block(const std::string &name, int owner, const task &wait)
{
    start(name, [=] {
        printf("%s %d %d\n", name.c_str(), own_id(), owner);
        sem_post(&progress);
        wait();
        abort();
    });
}

static void make_cycle(const std::string &name, std::initializer_list<pthread_mutex_t *> list)
{
    int count = (int)list.size(), *ids = new int[list.size()];
    auto *barrier = new pthread_barrier_t;
    pthread_barrier_init(barrier, nullptr, count + 1);
    for (int i = 0; i < count; i++) {
        pthread_mutex_t *first = list.begin()[i], *second = list.begin()[(i + 1) % count];
        start(name + std::to_string(i), [=] {
            pthread_mutex_lock(first);
            ids[i] = own_id();
            sem_post(&progress);
            pthread_barrier_wait(barrier);
            pthread_mutex_lock(second);
            abort();
        });
    }
    for (int i = 0; i < count; i++)
        printf("%s%d %d %d\n", name.c_str(), i, ids[i], ids[(i + 1) % count]);
    pthread_barrier_wait(barrier);
    holder = ids[0];
}

static pthread_mutex_t *init(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    set(&attributes, value);
    pthread_mutex_init(mutex, &attributes);
    return mutex;
}

static void contend(const char *name, pthread_mutex_t *mutex)
{
    block(name, hold([=] { pthread_mutex_lock(mutex); }), [=] { pthread_mutex_lock(mutex); });
}

static void plant_mutexes()
{
    contend("recursive", init(&kinds[0], pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE));
    contend("errorcheck", init(&kinds[1], pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK));
    contend("adaptive", init(&kinds[2], pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP));
    contend("robust", init(&kinds[3], pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST));
    contend("inheriting", init(&kinds[4], pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT));
    contend("heap", new pthread_mutex_t());
    block("timed", hold([] { pthread_mutex_lock(&kinds[5]); }), [] {
        timespec limit = {time(nullptr) + 100000, 0};
        pthread_mutex_timedlock(&kinds[5], &limit);
    });
    make_cycle("self", {&relocked});
    make_cycle("ring", {&accounts, &ledger, &journal});
    block("bystander", holder, [] { pthread_mutex_lock(&accounts); });
    pthread_join(start("leaver",
                       [] {
                           pthread_mutex_lock(&orphaned);
                           say_held();
                       }),
                 nullptr);
    block("orphan", -1, [] { pthread_mutex_lock(&orphaned); });
}

struct Settings {
    NOINLINE Settings()
    {
        say_held();
        if (holder)
            rest();
    }
};

NOINLINE Settings *settings()
{
    static Settings instance;
    return &instance;
}

static void plant_initializers()
{
    for (int i = 0; i < 2; i++) {
        task once = [=] { pthread_once(&onces[i], [] { Settings(); }); };
        block("once" + std::to_string(i), hold(once), once);
    }
    block("static", hold(settings), settings);
}

static void plant_others()
{
    int writer = hold([] { pthread_rwlock_wrlock(&written); });
    block("reader", writer, [] { pthread_rwlock_rdlock(&written); });
    block("writer", writer, [] { pthread_rwlock_wrlock(&written); });
    hold([] { pthread_rwlock_rdlock(&shared); });
    block("after_reader", 0, [] { pthread_rwlock_wrlock(&shared); });
    pthread_t endless = start("endless", [] {
        say_held();
        rest();
    });
    block("join", holder, [=] { pthread_join(endless, nullptr); });
    block("semaphore", 0, [] { sem_wait(&empty); });
    block("condition", 0, [] {
        pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        pthread_mutex_lock(&mutex);
        pthread_cond_wait(&never, &mutex);
    });
}

// A child holds a lock on each of two files, and a mutex in shared memory.
static void plant_shared()
{
    struct page {
        pthread_mutex_t mutex;
        sem_t held;
    } *page = (struct page *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    init(&page->mutex, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    sem_init(&page->held, 1, 0);
    task whole = [] { flock(open("whole.lock", O_RDWR | O_CREAT, 0666), LOCK_EX); };
    task range = [] { (void)!lockf(open("range.lock", O_RDWR | O_CREAT, 0666), F_LOCK, 0); };
    task mutex = [=] { pthread_mutex_lock(&page->mutex); };
    int child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, 9);
        whole(), range(), mutex();
        sem_post(&page->held);
        rest();
    }
    sem_wait(&page->held);
    block("flock", child, whole);
    block("lockf", child, range);
    block("pshared", child, mutex);
}

NOINLINE void work_under_lock()
{
    for (volatile int i = 0; i < 20000; i++) {
    }
    usleep(200);
}

// Each lock has its own team, so an owner from another team is wrong. Locks are taken in one order.
static void churn()
{
    for (int i = 0; i < 12; i++)
        start("team" + std::to_string(i % 3), [=] {
            sem_post(&progress);
            for (unsigned turn = 0;; turn++) {
                pthread_mutex_t *inner = &kinds[3 + i % 3], *outer = turn % 2 ? &kinds[i % 3] : nullptr;
                if (outer)
                    pthread_mutex_lock(outer);
                pthread_mutex_lock(inner);
                work_under_lock();
                pthread_mutex_unlock(inner);
                if (outer)
                    pthread_mutex_unlock(outer);
                usleep(50);
            }
        });
}

int main(int count, char **arguments)
{
    sem_init(&progress, 0, 0);
    sem_init(&empty, 0, 0);
    if (count > 1 && strcmp(arguments[1], "churn") == 0) {
        churn();
    } else {
        plant_shared();
        plant_mutexes();
        plant_initializers();
        plant_others();
        int owner = hold([] { pthread_mutex_lock(&crowded); });
        for (int i = 0; count > 1 && i < atoi(arguments[1]); i++)
            block("crowd", owner, [] { pthread_mutex_lock(&crowded); });
    }
    puts("ready");
    fflush(stdout);
    rest();
}
