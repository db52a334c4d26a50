"""Decides whether, and with which compiler, CMake builds fastsort._cuda."""

import sys
from pathlib import Path

from setuptools import setup

sys.path.insert(0, str(Path(__file__).parent / "tools"))
import toolkit

if toolkit.cuda_wanted():
    installed = toolkit.installed_nvcc()
    # pip runs this file once to learn what to install for the build, and again to build.
    nvcc = installed or toolkit.wheel_nvcc(sys.path)
    setup(
        cmake_source_dir=".",
        cmake_args=[f"-DCMAKE_CUDA_COMPILER={nvcc}"] if nvcc else [],
        setup_requires=[] if installed else [toolkit.WHEELS],
    )
else:
    setup()
