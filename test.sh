#!/usr/bin/env bash
# Runs all tests, after installing the Debian packages that they need. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")"

# Each line is a package, and a program or file that shows it is there.
needs='
clang-22               clang-22
llvm-22                opt-22
llvm-22-dev            /usr/lib/llvm-22/include/llvm/Config/llvm-config.h
flang-22               flang-22
lld-22                 ld.lld-22
libclang-rt-22-dev     /usr/lib/llvm-22/lib/clang/22/lib/linux/libclang_rt.profile-x86_64.a
clang-19               clang-19
llvm-19                opt-19
llvm-19-dev            /usr/lib/llvm-19/include/llvm/Config/llvm-config.h
lld-19                 ld.lld-19
g++                    g++
make                   make
binutils               ar
util-linux             prlimit
cmake                  cmake
ccache                 ccache
qemu-user              qemu-aarch64
gcc-aarch64-linux-gnu  aarch64-linux-gnu-gcc
libc6-dev-arm64-cross  /usr/aarch64-linux-gnu/include/stdio.h
gcc-riscv64-linux-gnu  riscv64-linux-gnu-gcc
libc6-dev-riscv64-cross  /usr/riscv64-linux-gnu/include/stdio.h
nodejs                 node
wasi-libc              /usr/include/wasm32-wasi/math.h
libclang-rt-22-dev-wasm32  /usr/lib/llvm-22/lib/clang/22/lib/wasi/libclang_rt.builtins-wasm32.a
chromium               chromium
valgrind               valgrind
libomp-22-dev          /usr/lib/llvm-22/lib/libomp.so
graphviz               dot
spirv-tools            spirv-val
'

missing=()
# Debian's Python can make no virtual environment without this.
python3 -c 'import ensurepip' 2> /dev/null || missing+=(python3-venv)
while read -r package sign; do
    [[ -z $package || ($sign == /* && -e $sign) ]] || command -v "$sign" > /dev/null || missing+=("$package")
done <<< "$needs"

if ((${#missing[@]})); then
    echo "The tests need these Debian packages: ${missing[*]}" >&2
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    if ! { command -v apt-get > /dev/null && "${apt[@]}" update &&
        "${apt[@]}" install --no-install-recommends "${missing[@]}"; }; then
        echo "Could not install them. Install ${missing[*]}, then run this again." >&2
        exit 1
    fi
fi

exec cargo test --workspace "$@"
