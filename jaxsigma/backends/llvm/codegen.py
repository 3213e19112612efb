"""From LLVM IR to an optimized module, for any target."""

import functools

import llvmlite.binding as llvm

from jaxsigma.backends.program import DeviceError

#: A longer module would take LLVM minutes to compile.
MAX_LINE_COUNT = 300_000


@functools.cache
def _initialize_llvm() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


def create_machine(triple: str, processor: str, features: str) -> llvm.TargetMachine:
    _initialize_llvm()
    target = llvm.Target.from_triple(triple)
    # The small code model addresses constants relative to the instruction, without a register.
    return target.create_target_machine(processor, features, 2, reloc="pic", codemodel="small")


def optimize_module(text: str, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    """Parse and optimize `text`. No pass reorders or contracts floating-point operations."""
    if (line_count := text.count("\n")) > MAX_LINE_COUNT:
        raise DeviceError(f"the kernel has {line_count:,} lines of IR, above {MAX_LINE_COUNT:,}")
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    manager = llvm.create_new_module_pass_manager()
    manager.add_sroa_pass()
    manager.add_sccp_pass()
    manager.add_aggressive_dce_pass()
    manager.add_simplify_cfg_pass()
    manager.add_instruction_combine_pass()
    manager.run(module, builder)
    return module
