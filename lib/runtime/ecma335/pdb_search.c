#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "runtime/ecma335/pdb.h"

struct hunt {
    const struct pdb_query *query;
    const char *id;
    char *complaint; /* About the first file that was refused. */
};

static int open_regular(struct process *process, const char *path)
{
    if (process)
        return process->ops->open_file(process, path);
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && (fstat(fd, &status) || !S_ISREG(status.st_mode)))
        close_indirect(&fd);
    return fd;
}

static struct pdb *accept_pdb(struct hunt *hunt, struct pdb *pdb, const char *path)
{
    if (pdb && !strcmp(pdb->id, hunt->id))
        return pdb;
    if (!hunt->complaint)
        hunt->complaint =
            xasprintf("%s %s", path, pdb ? "is of another build" : "holds no readable portable PDB");
    pdb_destroy(pdb);
    return NULL;
}

static struct pdb *try_embedded(struct hunt *hunt, const struct assembly *assembly, const char *path)
{
    return assembly && assembly->embedded_pdb ? accept_pdb(hunt, pdb_from_assembly(assembly), path) : NULL;
}

/* Where an assembly may be: tries the PDB beside it, then one within it. */
static struct pdb *try_place(struct hunt *hunt, struct process *process, const char *assembly_path)
{
    const char *dot = strrchr(path_basename(assembly_path), '.');
    size_t stem = dot ? (size_t)(dot - assembly_path) : strlen(assembly_path);
    AUTO_FREE char *path = xasprintf("%.*s.pdb", (int)stem, assembly_path);
    AUTO_CLOSE int fd = open_regular(process, path);
    struct pdb *pdb = fd < 0 ? NULL : accept_pdb(hunt, pdb_from_file(fd), path);
    if (pdb || hunt->query->assembly)
        return pdb;
    AUTO_CLOSE int assembly_fd = open_regular(process, assembly_path);
    struct assembly *assembly = assembly_from_file(assembly_fd);
    pdb = try_embedded(hunt, assembly, assembly_path);
    assembly_destroy(assembly);
    return pdb;
}

struct pdb *pdb_find(const struct pdb_query *query)
{
    struct hunt hunt = {.query = query,
                        .id = query->id || !query->assembly ? query->id : query->assembly->pdb_id};
    if (!hunt.id)
        return NULL;
    const char *name = path_basename(query->assembly_path);
    struct pdb *pdb = try_embedded(&hunt, query->assembly, query->assembly_path);
    if (!pdb && name != query->assembly_path)
        pdb = try_place(&hunt, query->process, query->assembly_path);
    for (const char *const *folder = query->search ? query->search->folders : NULL; !pdb && folder && *folder;
         folder++) {
        AUTO_FREE char *path = xasprintf("%s/%s", *folder, name);
        pdb = try_place(&hunt, NULL, path);
    }
    if (!pdb && hunt.complaint)
        warnings_add(query->warnings, "%s, so %s has no lines; give the folder of its own PDB with --symbols",
                     hunt.complaint, name);
    free(hunt.complaint);
    return pdb;
}
