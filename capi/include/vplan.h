// The C API of vplan, a loop vectorizer: LLVM's text in, vectorized text and remarks out.
//
// Strings are UTF-8 and end in a zero byte. Any pointer argument may be null: that is an error, or means what the function
// says. Each object is freed by its own function, and may be read by many threads at once.

#ifndef VPLAN_H
#define VPLAN_H

// Generated from the crate's source by `VPLAN_BLESS=1 cargo test -p vplan-capi header`. Do not edit.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The kind of an error. Later releases may add kinds.
typedef enum VplanErrorKind {
    // A pointer is null, or the name or the value of an option is not UTF-8.
    VPLAN_ERROR_KIND_BAD_ARGUMENT = 1,
    // There is no such option, or it cannot have this value.
    VPLAN_ERROR_KIND_BAD_OPTION = 2,
    // The value of the option `passes` is no pipeline. The line and the column are in that value.
    VPLAN_ERROR_KIND_BAD_PIPELINE = 3,
    // The input is not valid LLVM IR as text in UTF-8. The line and the column are in the input.
    VPLAN_ERROR_KIND_BAD_TEXT = 4,
    // A fault in vplan. The library can still be used.
    VPLAN_ERROR_KIND_FAULT = 5,
    // The system would not start a thread.
    VPLAN_ERROR_KIND_SYSTEM = 6,
} VplanErrorKind;

// What to run, and for which machine. Make it with `vplan_options_new`.
typedef struct VplanOptions VplanOptions;

// A module after the passes, with its remarks. It owns all that it points to, and never changes.
typedef struct VplanResult VplanResult;

// An error, to be freed with `vplan_error_free`. Later releases may add fields at the end.
typedef struct VplanError {
    // Its kind.
    enum VplanErrorKind kind;
    // The line, from 1; 0 if the error has no place.
    size_t line;
    // The column in characters, from 1; 0 if the error has no place.
    size_t column;
    // The cause in words, without the place. Never null.
    const char *message;
} VplanError;

// What was done with a loop, with straight-line code or with a function. No string is null; one that does not apply is
// empty. Later releases may add fields at the end.
typedef struct VplanRemark {
    // `loop-vectorize` for a loop, `bottom-up-vec` for straight-line code, or another pass. Empty for a remark on the
    // target or on a fault.
    const char *pass;
    // The symbol of the function. Empty for a remark on the whole module.
    const char *function;
    // The source file, if the input has debug information.
    const char *file;
    // The line in that file, from 1; 0 if it is not known.
    uint32_t line;
    // The column, from 1; 0 if it is not known.
    uint32_t column;
    // Whether the code was vectorized.
    bool vectorized;
    // The lanes of the main loop, or the values of straight-line code; 0 if it was not vectorized.
    uint32_t vf;
    // The vectors in flight in the main loop; 0 for anything but a vectorized loop.
    uint32_t uf;
    // The stable name of the cause, such as `dependence` or `assumed-target`. Empty if the code was vectorized.
    const char *reason;
    // The remark in words, which may change between releases.
    const char *message;
    // Whether the main loop has scalable vectors, of `vscale` times `vf` lanes.
    bool scalable;
} VplanRemark;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The release of the library, such as `0.1.0`. It is never freed.
const char *vplan_version(void);

// The default options, to be freed with `vplan_options_free`.
struct VplanOptions *vplan_options_new(void);

// Sets an option, such as `target` to `x86-64-v3` or `force-vf` to `8`. The error for an unknown name lists all names.
//
// Returns null, or an error. After an error, the options are as they were.
//
// # Safety
//
// `options` is from `vplan_options_new`, and no other thread is using it. `name` and `value` end in a zero byte.
struct VplanError *vplan_options_set(struct VplanOptions *options, const char *name, const char *value);

// Frees options. Null is ignored.
//
// # Safety
//
// `options` is from `vplan_options_new`, and is not used again.
void vplan_options_free(struct VplanOptions *options);

// Vectorizes a module of LLVM IR, which is `length` bytes of text. With null for `options`, the defaults hold.
//
// Returns null and sets `*result`, which is to be freed with `vplan_result_free`. Or it returns an error, and sets `*result`
// to null. It keeps no pointer to `text` or to `options`. Many threads may call it at once, also with the same options.
//
// # Safety
//
// `text` has `length` bytes, `options` is from `vplan_options_new`, and neither changes during the call. `result` can be
// written.
struct VplanError *vplan_vectorize(const char *text,
                                   size_t length,
                                   const struct VplanOptions *options,
                                   struct VplanResult **result);

// The text of the module, with a zero byte after it. A function that has not changed is copied byte for byte.
//
// Unless `length` is null, it gets the number of bytes before that zero. A null result gives null and 0.
//
// # Safety
//
// `result` is from `vplan_vectorize`, and outlives the use of the text. `length` can be written.
const char *vplan_result_text(const struct VplanResult *result, size_t *length);

// Whether any function has changed. A null result gives false.
//
// # Safety
//
// `result` is from `vplan_vectorize`.
bool vplan_result_changed(const struct VplanResult *result);

// The lines that passes such as `print-instruction-count` have printed. A null result gives null.
//
// # Safety
//
// `result` is from `vplan_vectorize`, and outlives the use of the lines.
const char *vplan_result_printed(const struct VplanResult *result);

// The number of remarks. A null result has none.
//
// # Safety
//
// `result` is from `vplan_vectorize`.
size_t vplan_result_remark_count(const struct VplanResult *result);

// The remark with this index, from 0, or null if there is none. Remarks are in the order of their functions.
//
// # Safety
//
// `result` is from `vplan_vectorize`, and outlives the use of the remark.
const struct VplanRemark *vplan_result_remark(const struct VplanResult *result, size_t index);

// Frees a result, with its text and its remarks. Null is ignored.
//
// # Safety
//
// `result` is from `vplan_vectorize`, and is not used again.
void vplan_result_free(struct VplanResult *result);

// Frees an error, with its message. Null is ignored.
//
// # Safety
//
// `error` was returned by this library, and is not used again.
void vplan_error_free(struct VplanError *error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* VPLAN_H */
