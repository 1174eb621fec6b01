"""Build KenLM's lmplz, build_binary and query from the kenlm source archive on PyPI.

Needs CMake, a C++ compiler and Boost (program_options, system, thread, test).
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import KENLM_PROGRAMS

PROGRAMS = ["lmplz", "build_binary", "query"]


def main() -> None:
    if all((KENLM_PROGRAMS / name).exists() for name in PROGRAMS):
        return
    with tempfile.TemporaryDirectory() as name:
        folder, build = Path(name), Path(name) / "build"
        download = ["download", "--no-deps", "--no-binary", "kenlm", "kenlm==0.3.0", "-d", folder]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        shutil.unpack_archive(next(folder.glob("kenlm-*.tar.gz")), folder)
        source = folder / "kenlm-0.3.0"
        subprocess.run(
            ["cmake", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=Release"], check=True
        )
        jobs = f"-j{os.cpu_count()}"
        subprocess.run(["cmake", "--build", build, jobs, "--target", *PROGRAMS], check=True)
        KENLM_PROGRAMS.mkdir(parents=True, exist_ok=True)
        for program in PROGRAMS:
            shutil.copy(build / "bin" / program, KENLM_PROGRAMS)


if __name__ == "__main__":
    main()
