"""The processors that machine code is made for, and which code this process may run."""

import functools
import os
from typing import NamedTuple

import llvmlite.binding
import numba

_V3 = (
    "64bit avx avx2 bmi bmi2 cmov crc32 cx16 cx8 f16c fma fxsr lzcnt mmx movbe popcnt sahf "
    "sse sse2 sse3 sse4.1 sse4.2 ssse3 xsave"
)
_V4 = f"{_V3} avx512bw avx512cd avx512dq avx512f avx512vl"
# The compiler uses these only where a program asks for them by name.
_UNUSED = (
    "aes amx cldemote clflushopt clwb clzero enqcmd fsgsbase hle hreset invpcid kl lwp movdir "
    "mwaitx pclmul pconfig pku ptwrite rdpid rdpru rdrnd rdseed rtm serialize sgx sha shstk "
    "tsxldtrk uintr vaes vpclmulqdq waitpkg wbnoinvd widekl xsavec xsaveopt xsaves"
)


class Target(NamedTuple):
    name: str
    features: str  # as LLVM lists them: +avx2,-avx512f

    @property
    def enabled(self) -> set[str]:
        found = (feature[1:] for feature in self.features.split(",") if feature[:1] == "+")
        return {feature for feature in found if not feature.startswith(tuple(_UNUSED.split()))}

    @property
    def level(self) -> str | None:
        """The highest of the `LEVELS` that it has."""
        enabled = self.enabled
        return next((n for n, own in reversed(LEVELS.items()) if own.enabled <= enabled), None)

    def can_run(self, other: "Target") -> bool:
        """Code of a lower level would run too, but slower. A bare name may imply any features."""
        is_listed = other in LEVELS.values() or ",-" in other.features
        is_within = is_listed and other.enabled <= self.enabled
        return other == self or (is_within and self.level is not None and other.level == self.level)

    def environment(self) -> dict[str, str]:
        """That of a process which compiles for it."""
        return os.environ | {"NUMBA_CPU_NAME": self.name, "NUMBA_CPU_FEATURES": self.features}


_WHOLE_REGISTERS = ",-prefer-256-bit"  # else plain loops use only half of AVX-512's
LEVELS = {
    level: Target(name, ",".join(f"+{feature}" for feature in features.split()) + _WHOLE_REGISTERS)
    for level, name, features in (
        ("avx2", "x86-64-v3", _V3),
        ("avx512", "x86-64-v4", _V4),
        ("avx512-vnni", "x86-64-v4", f"{_V4} avx512vnni"),
    )
}


@functools.cache
def own_target() -> Target:
    """What Numba compiles for in this process."""
    features = numba.config.CPU_FEATURES
    features = numba.core.codegen.get_host_cpu_features() if features is None else features
    return Target(numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), features)
