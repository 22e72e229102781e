"""A kernel's machine code: from memory, else from the disk cache, else from the compiler."""

import contextlib
import functools
import hashlib
import logging
import threading
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from glassnet.errors import GlassnetError, loading
from glassnet.files import atomic_write, cache_folder
from glassnet.kernels import processor

_WAY_OUT = "Training can do without a compiler, slowly: add --device numpy."
_lock = threading.Lock()
_addresses: dict[str, int] = {}


@functools.cache
def kernel(name: str, *constants: object) -> int:
    """The address of the kernel that the factory `source.<name>` makes from `constants`."""
    title = f"{name}{constants}"
    with _lock:
        if title not in _addresses:
            symbol = "glassnet_" + hashlib.sha256(_fingerprint() + title.encode()).hexdigest()[:32]
            code = _cached(symbol) or _compile(name, constants, symbol)
            _loader().add_object_file(llvm.ObjectFileRef.from_data(code))
            _loader().finalize_object()
            _addresses[title] = _loader().get_function_address(symbol)
            assert _addresses[title], f"{title} did not load"  # a tape would take 0 for a barrier
        return _addresses[title]


def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(processor.TRIPLE)
    relocation = "static" if target.name.startswith("x86") else "default"  # as Numba asks of LLVM's loader
    return target.create_target_machine(processor.NAME, processor.FEATURES, opt=3, reloc=relocation, jit=True)


@functools.cache
def _loader() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


@functools.cache
def _fingerprint() -> bytes:
    """Changes with anything that would change the machine code."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    target = f"{processor.TRIPLE} {processor.NAME} {processor.FEATURES} {llvmlite.__version__}"
    return hashlib.sha256(b"".join([*sources, target.encode()])).digest()


def _cached(symbol: str) -> bytes | None:
    try:
        stored = (cache_folder("kernels") / symbol).read_bytes()
    except OSError:
        return None
    checksum, code = stored[:32], stored[32:]
    return code if hashlib.sha256(code).digest() == checksum else None


def _compile(name: str, constants: tuple[object, ...], symbol: str) -> bytes:
    _announce()
    with loading("Numba", _WAY_OUT):
        from glassnet.kernels.compiler import machine_code

    try:
        code = machine_code(name, constants, symbol, target_machine())
    except RuntimeError as error:  # which is what LLVM raises
        raise GlassnetError(
            f"The kernels cannot be compiled for this processor ({error}). {_WAY_OUT}"
        ) from error
    with contextlib.suppress(OSError):  # With nowhere to write, the next run compiles again.
        cache_folder("kernels").mkdir(parents=True, exist_ok=True)
        with atomic_write(cache_folder("kernels") / symbol) as file:
            file.write(hashlib.sha256(code).digest() + code)
    return code


@functools.cache
def _announce() -> None:
    logging.getLogger("glassnet").info(
        "Compiling for this processor. It takes a few seconds, the first time only."
    )
