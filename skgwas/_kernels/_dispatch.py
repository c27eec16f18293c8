"""Chooses the build of the kernels that suits this processor."""

import importlib
import importlib.util
import os
from typing import Any

_INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


def available_instruction_sets() -> list[str]:
    """The builds that are installed and that this processor can run, slowest first."""
    level = importlib.import_module("skgwas._kernels._baseline").supported_level()
    runnable = _INSTRUCTION_SETS[: level + 1]
    return [name for name in runnable if importlib.util.find_spec(f"skgwas._kernels._{name}")]


class _Kernels:
    """Forwards attribute look-ups to the chosen build."""

    def __init__(self, instruction_set: str | None) -> None:
        self.use(instruction_set or available_instruction_sets()[-1])

    def use(self, instruction_set: str) -> None:
        available = available_instruction_sets()
        if instruction_set not in available:
            raise ValueError(f"SKGWAS_SIMD={instruction_set} cannot run here. Choose from: {', '.join(available)}.")
        self.instruction_set = instruction_set
        self._module = importlib.import_module(f"skgwas._kernels._{instruction_set}")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


kernels = _Kernels(os.environ.get("SKGWAS_SIMD"))
