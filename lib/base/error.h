/* Errors are objects that carry a message. A function that can fail returns one, or NULL on success. */
#pragma once

enum error_kind {
    ERROR_FAILURE,
    ERROR_USAGE,
    ERROR_COMMAND_NOT_EXECUTABLE,
    ERROR_COMMAND_NOT_FOUND,
};

struct error {
    enum error_kind kind;
    char *message; /* One line: the cause, then "; " and the remedy. */
};

#define ERROR_MAKER(format_index) \
    __attribute__((returns_nonnull, warn_unused_result, format(printf, format_index, (format_index) + 1)))

ERROR_MAKER(2) struct error *error_of_kind(enum error_kind kind, const char *format, ...);
/* Appends ": " and the text of the errno value. */
ERROR_MAKER(2) struct error *error_from_errno(int number, const char *format, ...);
/* Puts context and ": " before the message, and returns the same error. */
ERROR_MAKER(2) struct error *error_prefix(struct error *error, const char *format, ...);
void error_destroy(struct error *error);

#define error_create(...) error_of_kind(ERROR_FAILURE, __VA_ARGS__)
#define error_usage(...) error_of_kind(ERROR_USAGE, __VA_ARGS__)

/* Returns from the calling function if the expression gives an error. */
#define TRY(expression) \
    do { \
        struct error *tried_ = (expression); \
        if (tried_) \
            return tried_; \
    } while (0)

/* Where lib/ sends what the user should hear of, though work goes on. */
struct warnings {
    void (*emit)(struct warnings *self, const char *message);
};

/* Does nothing where warnings is NULL. */
__attribute__((format(printf, 2, 3))) void warnings_add(struct warnings *warnings, const char *format, ...);
