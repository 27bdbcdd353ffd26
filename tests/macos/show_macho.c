/*
 * Prints what the Mach-O reader makes of a file, for comparison with LLVM's tools.
 * Usage: show_macho FILE [BUILD-ID [FOLDER]]; with a build id, the file is looked for as a report would.
 */
#include <inttypes.h>
#include <stdio.h>

#include "object/macho/compact_unwind.h"
#include "object/macho/macho.h"
#include "object/macho/symbols.h"

static void show_rule(struct object *object, uint64_t address)
{
    struct frame_rule rule;
    if (!object->ops->find_rule(object, address, true, &rule) || rule.kind != RULE_OFFSETS)
        return;
    printf("rule %" PRIx64 " %u %" PRId32, address, rule.cfa_register, rule.cfa_offset);
    for (size_t i = 0; i < rule.saved_count; i++)
        printf(" %u:%" PRId32, rule.saved_register[i], rule.saved_offset[i]);
    putchar('\n');
}

/* Names are asked for at each function's last byte. */
static void show_functions(struct object *object, const struct macho_image *image)
{
    vector_for_each (section, &image->code) {
        struct code_range function = {.end = section->start};
        for (uint64_t address = section->start; address < section->end;
             address = MAX(address + 1, function.end)) {
            if (!object->ops->find_function(object, address, &function))
                continue;
            source_frame_vector frames = {0};
            object->ops->describe(object, function.end - 1, &frames);
            printf("%s %" PRIx64 " %s\n", section->stub_size ? "stub" : "function", function.start,
                   frames.count ? frames.items[0].name : "");
            vector_deinit(&frames);
            show_rule(object, function.start);
        }
    }
}

static void show_tables(struct object *object, const struct macho_image *image)
{
    struct macho_symbols symbols = {0};
    macho_symbols_add(&symbols, image);
    vector_for_each (symbol, &symbols.list) {
        uint64_t address = 0, size;
        const char *name = macho_symbol_name(&symbols, symbol);
        if (symbol->is_external && object->ops->find_symbol(object, name, &address, &size))
            printf("export %" PRIx64 " %s\n", address, name);
        printf("symbol %" PRIx64 " %s\n", symbol->address, name);
    }
    macho_symbols_deinit(&symbols);
    compact_entry_vector entries = {0};
    compact_unwind_read(image, &entries);
    vector_for_each (entry, &entries)
        printf("unwind %" PRIx64 " %" PRIx32 "\n", entry->address - image->address, entry->encoding);
    vector_deinit(&entries);
}

int main(int count, char **words)
{
    AUTO_TEXT bytes = {0};
    FILE *file = count > 1 ? fopen(words[1], "rb") : NULL;
    if (!file)
        return 2;
    char piece[4096];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file));)
        text_append_bytes(&bytes, piece, size);
    fclose(file);

    const char *build_id = count > 2 ? words[2] : NULL;
    const char *const folders[] = {count > 3 ? words[3] : NULL, NULL};
    struct memory_block block = memory_block_over(0, bytes.data, bytes.length);
    CLEANUP(macho_image_deinit) struct macho_image image;
    if (!macho_image_init_slice(&image, &block.memory, build_id))
        return 1;
    struct object *object =
        build_id ? object_find(words[1], build_id, &(struct debug_search){folders}) : macho_create(&image);
    if (!object)
        return 1;
    printf("uuid 0 %s\n", object->build_id);
    show_functions(object, &image);
    show_tables(object, &image);
    object_destroy(object);
    return 0;
}
