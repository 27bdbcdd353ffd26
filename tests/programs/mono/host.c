/* host PROGRAM.exe [ARGUMENT...]: embeds Mono, as a game does. */
#include <mono/jit/jit.h>
#include <mono/metadata/assembly.h>
#include <mono/metadata/mono-config.h>

__attribute__((noinline)) static int run_scripts(MonoDomain *domain, int count, char **arguments)
{
    MonoAssembly *assembly = mono_domain_assembly_open(domain, arguments[0]);
    int status = assembly ? mono_jit_exec(domain, assembly, count, arguments) : 1;
    mono_jit_cleanup(domain);
    return status;
}

#ifdef LINKED
extern void *LINKED; /* The symbol of an assembly that was compiled with --aot=static. */
#endif

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
#ifdef LINKED
    mono_aot_register_module(LINKED);
#endif
    mono_config_parse(NULL);
    return run_scripts(mono_jit_init("host"), count - 1, arguments + 1) != 0;
}
