// Vectorizes a file of LLVM IR. The text goes to standard output, and the remarks to standard error.
//
//     cargo build --release -p vplan-capi
//     cc -I capi/include capi/examples/vectorize.c target/release/libvplan_capi.a -lpthread -ldl -lm -o vectorize
//     ./vectorize examples/loops.ll target x86-64-v3 force-uf 2

#include <stdio.h>
#include <stdlib.h>

#include "vplan.h"

// The bytes of a file, or null.
static char *read_file(const char *path, size_t *length) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    char *bytes = size < 0 ? NULL : malloc((size_t)size + 1);
    rewind(file);
    if (bytes)
        *length = fread(bytes, 1, (size_t)size, file);
    fclose(file);
    return bytes;
}

static void print_remark(const VplanRemark *remark) {
    if (remark->line)
        fprintf(stderr, "%s:%u:%u: ", remark->file, remark->line, remark->column);
    if (remark->vectorized)
        fprintf(stderr, "%s: %u lanes: %s\n", remark->function, remark->vf, remark->message);
    else
        fprintf(stderr, "%s: %s: %s\n", remark->function, remark->reason, remark->message);
}

static void print_error(const VplanError *error, const char *path) {
    if (error->kind == VPLAN_ERROR_KIND_BAD_TEXT)
        fprintf(stderr, "%s:%zu:%zu: ", path, error->line, error->column);
    fprintf(stderr, "error: %s\n", error->message);
}

int main(int count, char **arguments) {
    if (count % 2 != 0) {
        fprintf(stderr, "usage: vectorize FILE [OPTION VALUE]...\nvplan %s\n", vplan_version());
        return 2;
    }
    const char *path = arguments[1];
    size_t length = 0;
    char *text = read_file(path, &length);
    if (!text) {
        perror(path);
        return 1;
    }

    VplanOptions *options = vplan_options_new();
    VplanResult *result = NULL;
    VplanError *error = NULL;
    for (int i = 2; i < count && !error; i += 2)
        error = vplan_options_set(options, arguments[i], arguments[i + 1]);
    if (!error)
        error = vplan_vectorize(text, length, options, &result);
    vplan_options_free(options);
    free(text);
    if (error) {
        print_error(error, path);
        vplan_error_free(error);
        return 1;
    }

    for (size_t i = 0; i < vplan_result_remark_count(result); i++)
        print_remark(vplan_result_remark(result, i));
    fputs(vplan_result_text(result, NULL), stdout);
    vplan_result_free(result);
    return 0;
}
