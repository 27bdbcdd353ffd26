/* Loads the libpython that it is given, and calls Python from a thread of its own, which calls back. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *library;

#define PYTHON(type, name) ((type)dlsym(library, name))

void host_callback(void);

void host_callback(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}

static void *host_thread(void *script)
{
    PYTHON(int (*)(void), "PyGILState_Ensure")();
    PYTHON(int (*)(const char *), "PyRun_SimpleString")(script);
    return NULL;
}

int main(int count, char **arguments)
{
    library = count == 2 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library)
        return 1;
    PYTHON(void (*)(void), "Py_Initialize")();
    PYTHON(void *(*)(void), "PyEval_SaveThread")();
    pthread_t thread;
    pthread_create(&thread, NULL, host_thread,
                   "import ctypes\ndef script():\n    ctypes.CDLL(None).host_callback()\nscript()");
    return pthread_join(thread, NULL);
}
