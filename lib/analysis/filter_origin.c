#include "analysis/filter_origin.h"

#include <string.h>

#include "base/text.h"

typedef const char *const word_list[];

static word_list library_namespaces = {"System.",  "System_",  "Microsoft.", "Microsoft_", "Interop.",
                                       "Interop/", "Interop+", "Interop_",   "Internal.",  "string:",
                                       "object:",  "int:",     "string_",    "object_",    "(wrapper ",
                                       "wrapper_", "java.",    "java/",      "javax.",     "javax/",
                                       "jdk.",     "jdk/",     "sun.",       "sun/",       "com.sun.",
                                       "kotlin.",  "kotlinx.", "scala.",     "Builtin:",   "BytecodeHandler:",
                                       "Stub:",    "runtime.", "syscall.",   "internal/",  NULL};
static word_list library_assemblies = {"mscorlib.", "netstandard.", "System.", "Microsoft.", NULL};
/* Parts of the path of a script, an assembly or a source file. */
static word_list library_folders = {"/gac/",           "/lib/python",    "/site-packages/",
                                    "/dist-packages/", "/node_modules/", "/pkg/mod/",
                                    "/go/src/",        "/usr/share/go",  NULL};
static word_list built_in_scripts = {"node:", "<frozen ", NULL};

static word_list system_functions = {"std::",    "__gnu_cxx::", "core::",    "alloc::", "<std::",
                                     "<core::",  "<alloc::",    "__libc_",   "__GI_",   "_dl_",
                                     "runtime.", "syscall.",    "internal/", NULL};
static word_list system_paths = {"/lib/",           "/lib64/",  "/usr/lib/", "/usr/lib64/",
                                 "/usr/local/lib/", "/System/", NULL};
static word_list system_modules = {"[",         "ld-",    "libc.so",  "libc-",      "libm.so", "libpthread",
                                   "libstdc++", "libc++", "libgcc_s", "linux-vdso", NULL};
static word_list system_sources = {"/usr/include/", "/usr/lib/gcc/",  "/rustc/",
                                   "/usr/share/go", "/usr/local/go/", NULL};

static bool starts_with_any(const char *text, word_list prefixes)
{
    while (*prefixes && !starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool holds_any(const char *text, word_list parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

static bool is_class_library(const char *name, const char *module, const char *file)
{
    bool is_stub = !*file && !strpbrk(name, ":.") && (strstr(name, "trampoline") || *name == '[');
    return is_stub || starts_with_any(name, library_namespaces) ||
           starts_with_any(path_basename(module), library_assemblies) || holds_any(module, library_folders) ||
           holds_any(file, library_folders) || starts_with_any(file, built_in_scripts) ||
           /* A perf map's name may hold the file or the assembly. */
           holds_any(name, library_folders) || strstr(name, " node:") || strstr(name, " [System.") ||
           strstr(name, " [Microsoft.");
}

/* A program may be installed among the libraries, as PostgreSQL is. */
static bool is_system_library(const char *module)
{
    bool is_library = strstr(module, ".so") || ends_with(module, ".dylib") || strstr(module, ".framework/");
    return (is_library && starts_with_any(module, system_paths)) ||
           starts_with_any(path_basename(module), system_modules);
}

enum origin origin_of_frame(const struct profile *profile, const struct frame *frame,
                            module_test *is_runtime_module)
{
    const char *name = profile_string(profile, frame->name), *file = profile_string(profile, frame->file);
    const char *module = profile_string(profile, profile->modules.items[frame->module].path);
    if (frame->kind == FRAME_MANAGED)
        return (frame->roles & ROLE_RUNTIME_SUPPORT) || is_class_library(name, module, file)
                   ? ORIGIN_CLASS_LIBRARY
                   : ORIGIN_OWN_MANAGED;
    if (frame->kind == FRAME_KERNEL || !*name || strcmp(name, UNKNOWN_FRAME_NAME) == 0 ||
        strcmp(name, "[kernel]") == 0)
        return ORIGIN_SYSTEM;
    if (frame->kind != FRAME_NATIVE)
        return ORIGIN_NOTE;
    if (is_runtime_module && is_runtime_module(path_basename(module)))
        return ORIGIN_RUNTIME;
    if (is_system_library(module) || ends_with(name, "@plt") || starts_with_any(name, system_functions) ||
        starts_with_any(file, system_sources) || strcmp(name, "_start") == 0)
        return ORIGIN_SYSTEM;
    return frame->runtime ? ORIGIN_RUNTIME : ORIGIN_OWN_NATIVE;
}
