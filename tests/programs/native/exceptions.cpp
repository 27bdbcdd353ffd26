// Spends its time delivering exceptions. No function here calls itself. Usage: exceptions [ROUNDS]
extern "C" int atoi(const char *);
extern "C" long write(int, const void *, unsigned long);

static volatile int sink;

struct guard {
    __attribute__((always_inline)) ~guard()
    {
        sink = sink + 1;
    }
};

extern "C" __attribute__((noipa)) void thrower()
{
    guard guarded;
    if (sink != -1)
        throw 1;
}

extern "C" __attribute__((noipa)) void rethrower()
{
    try {
        thrower();
    } catch (int) {
        throw;
    }
    sink = 0;
}

int main(int count, char **words)
{
    write(1, "ready\n", 6);
    for (int rounds = count > 1 ? atoi(words[1]) : 1 << 30; rounds > 0; rounds--) {
        try {
            rethrower();
        } catch (int) {
            sink = 0;
        }
    }
    return 0;
}
