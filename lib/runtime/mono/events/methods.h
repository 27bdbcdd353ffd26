/* Finds the code of a method that the user names, whether the JIT made it or an AOT image has it. */
#pragma once

#include "runtime/mono/aot/aot.h"

/* Serves one name. Start with {0}. */
struct method_finder {
    struct map searched_modules;
    function_match_vector in_images;
};

void method_finder_deinit(struct method_finder *finder);
void method_finder_find(struct method_finder *finder, struct aot_code *aot, struct space *space,
                        const char *name, function_match_vector *matches);
