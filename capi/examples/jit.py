"""Builds a loop with llvmlite, has vplan vectorize it, compiles both versions for this machine and compares them.

    cargo build --release -p vplan-capi
    pip install -r capi/examples/requirements.txt
    python3 capi/examples/jit.py target/release/libvplan_capi.so
"""

import ctypes
import random
import sys
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any, Callable

from llvmlite import binding, ir


class Error(ctypes.Structure):
    _fields_ = [("kind", c_int), ("line", c_size_t), ("column", c_size_t), ("message", c_char_p)]


class Remark(ctypes.Structure):
    _fields_ = [
        ("pass_name", c_char_p),
        ("function", c_char_p),
        ("file", c_char_p),
        ("line", c_uint32),
        ("column", c_uint32),
        ("vectorized", c_bool),
        ("vf", c_uint32),
        ("uf", c_uint32),
        ("reason", c_char_p),
        ("message", c_char_p),
        ("scalable", c_bool),
    ]


class VplanError(Exception):
    def __init__(self, error: Error) -> None:
        self.kind: int = error.kind
        place: str = f"{error.line}:{error.column}: " if error.line else ""
        super().__init__(place + error.message.decode())


class Vplan:
    """The library, as vplan.h declares it."""

    def __init__(self, path: str) -> None:
        self.library: ctypes.CDLL = ctypes.CDLL(path)
        for name, result, parameters in [
            ("vplan_options_new", c_void_p, []),
            ("vplan_options_set", POINTER(Error), [c_void_p, c_char_p, c_char_p]),
            ("vplan_options_free", None, [c_void_p]),
            ("vplan_vectorize", POINTER(Error), [c_char_p, c_size_t, c_void_p, POINTER(c_void_p)]),
            ("vplan_result_text", c_char_p, [c_void_p, POINTER(c_size_t)]),
            ("vplan_result_remark_count", c_size_t, [c_void_p]),
            ("vplan_result_remark", POINTER(Remark), [c_void_p, c_size_t]),
            ("vplan_result_free", None, [c_void_p]),
            ("vplan_error_free", None, [POINTER(Error)]),
        ]:
            function = getattr(self.library, name)
            function.restype = result
            function.argtypes = parameters

    def vectorize(self, text: str, options: dict[str, str]) -> tuple[str, list[dict[str, Any]]]:
        """The new text, and the remarks."""
        library: ctypes.CDLL = self.library
        source: bytes = text.encode()
        chosen: int = library.vplan_options_new()
        result = c_void_p()
        try:
            for name, value in options.items():
                self._check(library.vplan_options_set(chosen, name.encode(), value.encode()))
            self._check(library.vplan_vectorize(source, len(source), chosen, byref(result)))
            count: int = library.vplan_result_remark_count(result)
            remarks = [copy_remark(library.vplan_result_remark(result, index).contents) for index in range(count)]
            return library.vplan_result_text(result, None).decode(), remarks
        finally:
            library.vplan_result_free(result)
            library.vplan_options_free(chosen)

    def _check(self, error: Any) -> None:
        if error:
            exception = VplanError(error.contents)
            self.library.vplan_error_free(error)
            raise exception


def copy_remark(remark: Remark) -> dict[str, Any]:
    """Its fields, which then outlive the result."""
    fields: dict[str, Any] = {name: getattr(remark, name) for name, _ in Remark._fields_}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in fields.items()}


def build_module() -> str:
    """int clamp_and_sum(int *a, long n) { int sum = 0; for (long i = 0; i < n; i++) sum += a[i] = max(a[i], 0); return sum; }"""
    i32, i64 = ir.IntType(32), ir.IntType(64)
    module = ir.Module()
    module.triple = binding.get_process_triple()
    function = ir.Function(module, ir.FunctionType(i32, [ir.PointerType(), i64]), "clamp_and_sum")
    array, count = function.args
    entry, loop, done = (function.append_basic_block(name) for name in ["entry", "loop", "done"])
    builder = ir.IRBuilder(entry)
    builder.cbranch(builder.icmp_signed(">", count, i64(0)), loop, done)

    builder.position_at_end(loop)
    index, before = builder.phi(i64), builder.phi(i32)
    address = builder.gep(array, [index], inbounds=True, source_etype=i32)
    element = builder.load(address, align=4, typ=i32)
    clamped = builder.select(builder.icmp_signed("<", element, i32(0)), i32(0), element)
    builder.store(clamped, address, align=4)
    after = builder.add(before, clamped)
    following = builder.add(index, i64(1))
    builder.cbranch(builder.icmp_signed("==", following, count), done, loop)

    builder.position_at_end(done)
    total = builder.phi(i32)
    builder.ret(total)
    for phi, value in [(index, following), (before, after), (total, after)]:
        phi.add_incoming(phi.type(0), entry)
        phi.add_incoming(value, loop)
    return str(module)


def compile_module(text: str, cpu: str, features: str) -> Callable[[list[int]], tuple[int, list[int]]]:
    """`clamp_and_sum` as a function from a list to the sum and the new list."""
    module: binding.ModuleRef = binding.parse_assembly(text)
    module.verify()
    machine = binding.Target.from_triple(module.triple).create_target_machine(cpu=cpu, features=features)
    engine: binding.ExecutionEngine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(c_int32, POINTER(c_int32), c_int64)

    def call(numbers: list[int]) -> tuple[int, list[int]]:
        array = (c_int32 * len(numbers))(*numbers)
        total: int = prototype(engine.get_function_address("clamp_and_sum"))(array, len(numbers))
        return total, list(array)

    return call


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: jit.py PATH_OF_LIBVPLAN_CAPI")
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    vplan = Vplan(sys.argv[1])
    scalar_text: str = build_module()

    # llvmlite's IR names no CPU, so vplan has to assume one, or be told what the back end is told.
    for remark in vplan.vectorize(scalar_text, {})[1]:
        print(f"with no options: {remark['message']}")
    cpu: str = binding.get_host_cpu_name()
    features: str = binding.get_host_cpu_features().flatten()
    vector_text, remarks = vplan.vectorize(scalar_text, {"cpu": cpu, "features": features})
    print(f"for this machine: {remarks[0]['message']}")
    if not remarks[0]["vectorized"] or f"<{remarks[0]['vf']} x i32>" not in vector_text:
        sys.exit("the loop is not vectorized")

    scalar, vector = (compile_module(text, cpu, features) for text in [scalar_text, vector_text])
    chance = random.Random(1)
    lengths: list[int] = [*range(200), 4099]
    for length in lengths:
        numbers: list[int] = [chance.randint(-1000, 1000) for _ in range(length)]
        clamped: list[int] = [max(number, 0) for number in numbers]
        if not vector(numbers) == scalar(numbers) == (sum(clamped), clamped):
            sys.exit(f"the results differ for {length} elements")
    print(f"the results agree on {len(lengths)} arrays")

    try:
        vplan.vectorize("define void @f() {\n  jump\n}\n", {})
    except VplanError as error:
        print(f"bad text: {error}")


if __name__ == "__main__":
    main()
