"""Builds the kernels once for each instruction set, from the same sources.

Set SKGWAS_CHECKED_BUILD=1 to keep Cython's bounds checks.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("skgwas/_kernels")
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vpopcntdq"))]


def compiler_flags() -> dict[str, list[str]]:
    platform = sysconfig.get_platform()
    if platform.startswith("win"):
        return {"baseline": ["/O2"]}
    common = [
        "-O3",
        "-g0",
        "-fno-math-errno",
        "-fno-trapping-math",
        "-fno-wrapv",
        "-Wno-tautological-compare",
    ]
    flags = {"baseline": common}
    if platform.endswith("x86_64"):
        flags["avx2"] = common + AVX2
        flags["avx512"] = common + AVX512 + ["-mprefer-vector-width=512"]
    return flags


def extension(instruction_set: str, flags: list[str]) -> Extension:
    parts = sorted(KERNELS.glob("*.pxi"), key=lambda part: (part.stem != "common", part.stem))
    text = "".join(f'include "{part.name}"\n' for part in parts)
    source = Path("build/kernels", f"_{instruction_set}.pyx")
    source.parent.mkdir(parents=True, exist_ok=True)
    if not source.exists() or source.read_text() != text:
        source.write_text(text)
    return Extension(
        f"skgwas._kernels._{instruction_set}",
        [source.as_posix()],
        include_dirs=[KERNELS.as_posix()],
        depends=[(KERNELS / "simd.h").as_posix()],
        extra_compile_args=flags,
    )


setup(
    ext_modules=cythonize(
        [extension(name, flags) for name, flags in compiler_flags().items()],
        include_path=[KERNELS.as_posix()],
        compiler_directives={
            "language_level": 3,
            "boundscheck": os.environ.get("SKGWAS_CHECKED_BUILD") == "1",
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
    options={"build_ext": {"parallel": 3}},
)
