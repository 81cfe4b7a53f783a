"""What the processor that kernels are compiled for can do."""

from eigenframe.core.numba_internals import target_processor

_TRIPLE, _, _FEATURES = target_processor()


def has_feature(name: str) -> bool:
    return f"+{name}" in _FEATURES.split(",")


IS_AARCH64 = _TRIPLE.startswith(("aarch64", "arm64"))
REGISTER_BITS = 512 if has_feature("avx512f") else 256 if has_feature("avx2") else 128
