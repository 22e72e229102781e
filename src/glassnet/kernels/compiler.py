"""From a kernel's Python source to an object file that runs without Numba."""

from importlib import import_module

import llvmlite.binding as llvm
import numba

from glassnet.kernels.source.language import OPTIONS

C_LIBRARY = {"logf", "memcpy", "memset"}


def machine_code(name: str, constants: tuple[object, ...], symbol: str, machine: llvm.TargetMachine) -> bytes:
    module_name, factory = name.split(".")
    function = getattr(import_module(f"glassnet.kernels.source.{module_name}"), factory)(*constants)
    kinds = [kind for argument, kind in function.__annotations__.items() if argument != "return"]
    signature = numba.void(*(numba.int64 if kind is int else kind.__metadata__[0] for kind in kinds))
    compiled = numba.cfunc(signature, **OPTIONS)(function)

    # Numba's wrapper can report an exception through Python. No kernel raises one (hence their
    # max(step, 1) in ranges), which LLVM sees once the body is private. It then drops that path, and with
    # it the need for Numba.
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for value in [*module.functions, *module.global_variables]:
        if value.name == compiled.native_name:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))

    needs = {f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")}
    assert needs <= C_LIBRARY, f"{name} would need {needs - C_LIBRARY}"
    code: bytes = machine.emit_object(module)
    return code
