"""`make arm-test`: runs tests on an emulated AArch64 processor. Emulated times mean nothing.

Debian's Python and the wheels are unpacked into `.arm`, which also keeps the compiled kernels.
"""

import os
import shlex
import subprocess
import sys

from support import ROOT
from support.processors import JETSON_ORIN

FOLDER = ROOT / ".arm"
SYSTEM, SITE, PYTHON = FOLDER / "system", FOLDER / "site", FOLDER / "python"


def run(*command):
    subprocess.run(list(map(str, command)), cwd=ROOT, check=True)


def install():
    if not SYSTEM.exists():
        packages = "--include=python3,libstdc++6,libgomp1,zlib1g"
        run("mmdebstrap", "-q", "--variant=extract", "--arch=arm64", packages, "bookworm", SYSTEM)
    platforms = [f"--platform=manylinux_2_{glibc}_aarch64" for glibc in range(17, 37)]
    wheels = [*platforms, "--platform=manylinux2014_aarch64", "--python-version=3.11"]
    pip = [sys.executable, "-m", "pip", "install", "-q", "--only-binary=:all:", "--no-compile"]
    wanted = ["-c", "constraints.txt", ".[server,formats]", "--group=test"]
    run(*pip, *wheels, f"--target={SITE}", *wanted)

    # Tests start Python again, so it must know itself by the name of a script that emulates it.
    emulator = ["qemu-aarch64-static", "-cpu", "cortex-a76", "-L", SYSTEM, "-0", PYTHON]
    command = shlex.join(map(str, [*emulator, SYSTEM / "usr/bin/python3.11"]))
    PYTHON.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    PYTHON.chmod(0o755)


def main(arguments):
    if not PYTHON.exists():
        FOLDER.mkdir(exist_ok=True)
        install()
    sources = [ROOT / "clients", ROOT / "service", ROOT / "protos", SITE]
    environment = {
        "PYTHONHOME": str(SYSTEM / "usr"),
        "PYTHONPATH": os.pathsep.join(map(str, sources)),
        "EIGENFRAME_CACHE_DIR": str(FOLDER / "kernels"),
    }
    os.environ.update(environment | JETSON_ORIN)
    os.chdir(ROOT)
    # A server would not have compiled its kernels by the time that the tests give up on it.
    os.execv(PYTHON, [PYTHON, "-m", "pytest", "--embedded-only", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:] or ["tests/core"])
