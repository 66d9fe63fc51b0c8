"""Installs the `local` extra into the running environment."""

import shutil
import subprocess
import sys
from importlib import invalidate_caches, metadata
from importlib.util import find_spec

from askhop.core.translator import Failure

CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def install_local_extra() -> None:
    # By its requirements, since askhop's own name is not ours on PyPI.
    lines = [line.partition(";") for line in metadata.requires("askhop") or []]
    wanted = [requirement.strip() for requirement, _, marker in lines if "local" in marker]
    if sys.platform == "linux" and not find_spec("torch") and not shutil.which("nvidia-smi"):
        # PyPI's build for Linux brings 3 GB of CUDA. If this index is out of reach, the next step takes that one.
        _install("--index-url", CPU_INDEX, "torch", "torchvision")
    if not wanted or not _install(*wanted):
        raise Failure("no_extra", extra="local")
    invalidate_caches()


def _install(*arguments: str) -> bool:
    # Environments that uv makes have no pip.
    if not find_spec("pip") and (uv := shutil.which("uv")):
        command = [uv, "pip", "install", "--python", sys.executable]
    else:
        command = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--retries", "2"]
    return subprocess.call([*command, *arguments], stdout=sys.stderr) == 0
