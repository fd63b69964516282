//! Searches read ahead. That must not show under Valgrind, or with memory tagging on.

use crate::sandbox::*;

/// Each search runs on heap blocks that end with the element that it looks for, and on blocks that go on with bytes that
/// were never written.
const SEARCHES: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KERNEL __attribute__((noinline)) size_t
KERNEL field(const char *s) { size_t i = 0; while (s[i] && s[i] != ',') i++; return i; }
KERNEL words(const int *s) { size_t i = 0; while (s[i] > 0) i++; return i; }
KERNEL longs(const long *s) { size_t i = 0; while (s[i] != 0) i++; return i; }
KERNEL floats(const float *s) { size_t i = 0; while (s[i] > 0) i++; return i; }
KERNEL back(const short *s) { size_t i = 0; while (*(s - i) != 0) i++; return i; }
KERNEL sum(const char *s) { size_t sum = 0; for (; *s; s++) sum += *s; return sum / 'a'; }
KERNEL upper(char *restrict d, const char *s) { size_t i = 0; for (; s[i]; i++) d[i] = s[i] - 32; return i; }
KERNEL bounded(const char *s, size_t n) { size_t i = 0; while (i < n && s[i]) i++; return i; }
KERNEL bounded_words(const int *s, size_t n) { size_t i = 0; while (i < n && s[i]) i++; return i; }
KERNEL bounded_back(const short *s, size_t n) { size_t i = 0; while (i < n && *(s - i)) i++; return i; }
KERNEL letters(const char *s, size_t n) { size_t i = 0; while (i < n && s[i] >= 'a' && s[i] <= 'z') i++; return i; }
KERNEL with_bit(const char *s, size_t n) { size_t i = 0; while (i < n && (s[i] & 64)) i++; return i; }
KERNEL squares(const int *s, size_t n) { size_t i = 0; while (i < n && s[i] * s[i] > 0) i++; return i; }
KERNEL common(const char *s, const char *t) { size_t i = 0; while (s[i] && s[i] == t[i]) i++; return i; }
#define BLOCK(type, name, value) type *name = malloc((n + 1 + spare) * sizeof(type)); \
  for (size_t i = 0; i <= n; i++) ((volatile type *)name)[i] = i < n ? value : 0;
int main(void) {
  size_t wrong = 0;
  for (size_t n = 1; n < 200; n++)
    for (size_t spare = 0; spare <= 150; spare += 150) {
      BLOCK(char, s, 'a') BLOCK(char, t, 'a') BLOCK(int, w, 1) BLOCK(long, l, 1) BLOCK(float, f, 1)
      short *b = malloc((n + 1 + spare) * sizeof(short));
      for (size_t i = 0; i <= n; i++) ((volatile short *)b)[spare + i] = i > 0;
      size_t found[] = {field(s), words(w), longs(l), floats(f), back(b + spare + n), sum(s), common(s, t), upper(t, s),
                        bounded(s, n + 1 + spare), bounded_words(w, n + 1 + spare), bounded_back(b + spare + n, n + 1 + spare),
                        letters(s, n + 1 + spare), with_bit(s, n + 1 + spare), squares(w, n + 1 + spare),
                        TOO_LARGE ? bounded(s, 1 << 20) : n};
      for (size_t i = 0; i < sizeof found / sizeof *found; i++) wrong += found[i] != n;
      free(s), free(t), free(w), free(l), free(f), free(b);
    }
  printf("%zu wrong\n", wrong);
}
"#;

/// Builds the searches, and checks that these are vectorized.
fn build(flags: &str, vectorized: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new(&[("k.c", SEARCHES)]);
    let remarks = "VPLAN_FLAGS='--remarks json --remarks-output r.json'";
    sandbox.run(&format!("{remarks} vplan cc -O2 {flags} k.c -o k")).quietly();
    let found = vectorized_functions(&sandbox.read("r.json"));
    vectorized.iter().for_each(|name| assert!(found.contains(&name.to_string()), "{name} with {flags}: {found:?}"));
    sandbox
}

#[test]
fn searches_are_clean_under_valgrind() {
    for cpu in ["x86-64", "x86-64-v2", "sandybridge", "x86-64-v3"] {
        let vectorized = [
            "field",
            "words",
            "floats",
            "back",
            "sum",
            "upper",
            "bounded",
            "bounded_words",
            "bounded_back",
            "letters",
            "with_bit",
        ];
        let sandbox = build(&format!("-march={cpu} -gdwarf-4 -DTOO_LARGE=0"), &vectorized);
        assert_eq!(sandbox.run("valgrind -q --error-exitcode=9 ./k").quietly(), "0 wrong\n", "{cpu}");
    }
}

#[test]
fn searches_do_not_fault_with_memory_tagging_on() {
    let sandbox = build("--target=aarch64-linux-gnu -DTOO_LARGE=1", &["field", "back", "upper", "bounded"]);
    let tagged = "GLIBC_TUNABLES=glibc.mem.tagging=3 qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu ./k";
    assert_eq!(sandbox.run(tagged).quietly(), "0 wrong\n");

    // The tags are really on: reading to the end of a page does fault.
    sandbox
        .run("VPLAN_FLAGS=--read-whole-pages vplan cc -O2 --target=aarch64-linux-gnu -DTOO_LARGE=0 k.c -o k")
        .quietly();
    assert_has(&sandbox.run(tagged).stderr, "Segmentation fault");
}
