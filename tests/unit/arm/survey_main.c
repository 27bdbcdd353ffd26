/* Usage: arm_survey [-v] [-c] [-s STRIDE] FILE [DEBUG_FILE] */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "survey.h"

int main(int argc, char **argv)
{
    struct survey_options options = {.stride = 1};
    for (int option; (option = getopt(argc, argv, "vcs:")) != -1;) {
        options.verbose |= option == 'v';
        options.calls_only |= option == 'c';
        if (option == 's' && atoi(optarg) > 0)
            options.stride = (size_t)atoi(optarg);
    }
    options.debug_path = optind < argc ? argv[optind + 1] : NULL;
    struct survey survey = {0};
    if (optind == argc || !survey_file(argv[optind], &options, &survey)) {
        fputs("usage: arm_survey [-v] [-c] [-s STRIDE] FILE [DEBUG_FILE]\n", stderr);
        return 2;
    }
    survey_print(argv[optind], &survey);
    return 0;
}
