"""The environments in which Numba compiles for another processor than this one."""

NARROWER_X86 = {
    128: {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": "+sse4.2,+popcnt"},
    256: {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt,+sse4.2",
    },
}
JETSON_ORIN = {"NUMBA_CPU_NAME": "cortex-a78", "NUMBA_CPU_FEATURES": "+neon,+fp-armv8"}
