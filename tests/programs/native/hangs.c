/*
 * Plants each kind of native hang. Each thread that is to block prints "NAME ID OWNER", where the owner is
 * the id that the holder gave for itself, 0 for nobody, or -1 for one that has exited. Then comes "ready".
 * With a number, that many more threads queue for one mutex. With "churn", teams fight over locks of their
 * own.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa)) static

typedef void action(void *subject);

struct task {
    const char *name;
    action *run;
    void *subject;
    int owner;
};

static pthread_mutex_t accounts, ledger, journal, relocked, orphaned, crowded, kinds[6];
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_once_t onces[2];
static sem_t empty, progress;
static pthread_t last_thread;
static volatile int holder;

static void rest(void)
{
    for (;;)
        pause();
}

static void say_held(void)
{
    holder = gettid();
    sem_post(&progress);
}

SEPARATE void hold_for_good(void)
{
    say_held();
    rest();
}

static void start(void *(*run)(void *), struct task task)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    if (pthread_create(&last_thread, &attributes, run, memcpy(malloc(sizeof task), &task, sizeof task)) != 0)
        abort();
    pthread_setname_np(last_thread, task.name);
    sem_wait(&progress);
}

static void *run_holder(void *pointer)
{
    struct task *task = pointer;
    task->run(task->subject);
    hold_for_good();
    return NULL;
}

static void *run_waiter(void *pointer)
{
    struct task *task = pointer;
    printf("%s %d %d\n", task->name, gettid(), task->owner);
    sem_post(&progress);
    task->run(task->subject);
    abort();
}

static int hold(action *take, void *subject)
{
    start(run_holder, (struct task){.name = "holder", .run = take, .subject = subject});
    return holder;
}

static void block(const char *name, int owner, action *wait, void *subject)
{
    start(run_waiter, (struct task){.name = name, .run = wait, .subject = subject, .owner = owner});
}

static void contend(const char *name, action *take, void *subject)
{
    block(name, hold(take, subject), take, subject);
}

static void lock(void *mutex)
{
    pthread_mutex_lock(mutex);
}

static void lock_with_limit(void *mutex)
{
    pthread_mutex_timedlock(mutex, &(struct timespec){.tv_sec = time(NULL) + 100000});
}

static void lock_to_read(void *rwlock)
{
    pthread_rwlock_rdlock(rwlock);
}

static void lock_to_write(void *rwlock)
{
    pthread_rwlock_wrlock(rwlock);
}

static void lock_file(void *path)
{
    flock(open(path, O_RDWR | O_CREAT, 0666), LOCK_EX);
}

static void lock_range(void *path)
{
    (void)!lockf(open(path, O_RDWR | O_CREAT, 0666), F_LOCK, 0);
}

static void run_once(void *once)
{
    pthread_once(once, hold_for_good);
}

static void join(void *thread)
{
    pthread_join((pthread_t)thread, NULL);
}

static void take_token(void *semaphore)
{
    sem_wait(semaphore);
}

static void await_signal(void *condition)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_cond_wait(condition, &mutex);
}

static void *lock_and_leave(void *pointer)
{
    lock(((struct task *)pointer)->subject);
    say_held();
    return NULL;
}

static pthread_barrier_t all_hold;

static void *take_two(void *pointer)
{
    pthread_mutex_t **mutexes = ((struct task *)pointer)->subject;
    lock(mutexes[0]);
    say_held();
    pthread_barrier_wait(&all_hold);
    lock(mutexes[1]);
    abort();
}

/* The list ends with its first mutex again. Returns the id of the thread that holds that. */
static int make_cycle(const char *stem, int count, pthread_mutex_t **mutexes)
{
    int ids[count];
    char name[16];
    pthread_barrier_init(&all_hold, NULL, count + 1);
    for (int i = 0; i < count; i++) {
        snprintf(name, sizeof name, "%s%d", stem, i);
        start(take_two, (struct task){.name = name, .subject = mutexes + i});
        ids[i] = holder;
    }
    for (int i = 0; i < count; i++)
        printf("%s%d %d %d\n", stem, i, ids[i], ids[(i + 1) % count]);
    pthread_barrier_wait(&all_hold);
    pthread_barrier_destroy(&all_hold);
    return ids[0];
}

static pthread_mutex_t *init(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    set(&attributes, value);
    pthread_mutex_init(mutex, &attributes);
    return mutex;
}

static void plant_mutexes(void)
{
    static pthread_mutex_t *self[] = {&relocked, &relocked},
                           *ring[] = {&accounts, &ledger, &journal, &accounts};
    contend("recursive", lock, init(&kinds[0], pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE));
    contend("errorcheck", lock, init(&kinds[1], pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK));
    contend("adaptive", lock, init(&kinds[2], pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP));
    contend("robust", lock, init(&kinds[3], pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST));
    contend("inheriting", lock, init(&kinds[4], pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT));
    contend("timed", lock_with_limit, &kinds[5]);
    contend("heap", lock, calloc(1, sizeof(pthread_mutex_t)));
    make_cycle("self", 1, self);
    block("bystander", make_cycle("ring", 3, ring), lock, &accounts);
    start(lock_and_leave, (struct task){.name = "leaver", .subject = &orphaned});
    pthread_join(last_thread, NULL);
    block("orphan", -1, lock, &orphaned);
}

static void plant_others(void)
{
    contend("once0", run_once, &onces[0]);
    contend("once1", run_once, &onces[1]);
    int writer = hold(lock_to_write, &written);
    block("join", writer, join, (void *)last_thread);
    block("reader", writer, lock_to_read, &written);
    block("writer", writer, lock_to_write, &written);
    hold(lock_to_read, &shared);
    block("after_reader", 0, lock_to_write, &shared);
    block("semaphore", 0, take_token, &empty);
    block("condition", 0, await_signal, &never);
}

/* A child holds a lock on each of two files, and a mutex in shared memory. */
static void plant_shared(void)
{
    struct {
        pthread_mutex_t mutex;
        sem_t held;
    } *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    init(&page->mutex, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    sem_init(&page->held, 1, 0);
    int child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        lock_file("whole.lock");
        lock_range("range.lock");
        lock(&page->mutex);
        sem_post(&page->held);
        rest();
    }
    sem_wait(&page->held);
    block("flock", child, lock_file, "whole.lock");
    block("lockf", child, lock_range, "range.lock");
    block("pshared", child, lock, &page->mutex);
}

SEPARATE void work_under_lock(void)
{
    usleep(200);
}

/* Locks are taken in one order, so there is no deadlock, though each thread waits for others in turn. */
static void *fight(void *pointer)
{
    struct task *task = pointer;
    pthread_mutex_t *outer = task->subject, *inner = outer + 1;
    printf("%s %d 0\n", task->name, gettid());
    sem_post(&progress);
    for (unsigned turn = 0;; turn++) {
        if (turn % 2)
            lock(outer);
        lock(inner);
        work_under_lock();
        pthread_mutex_unlock(inner);
        if (turn % 2)
            pthread_mutex_unlock(outer);
        usleep(50);
    }
}

int main(int count, char **arguments)
{
    static const char *const teams[] = {"team0", "team1", "team2"};
    sem_init(&progress, 0, 0);
    sem_init(&empty, 0, 0);
    if (count > 1 && strcmp(arguments[1], "churn") == 0) {
        for (int i = 0; i < 60; i++)
            start(fight, (struct task){.name = teams[i % 3], .subject = &kinds[i % 3 * 2]});
    } else {
        plant_shared();
        plant_mutexes();
        plant_others();
        int owner = hold(lock, &crowded);
        for (int i = 0; count > 1 && i < atoi(arguments[1]); i++)
            block("crowd", owner, lock, &crowded);
    }
    puts("ready");
    fflush(stdout);
    rest();
}
