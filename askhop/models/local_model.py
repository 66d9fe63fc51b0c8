"""This module runs a Hugging Face model through Transformers' server, for as long as a command lasts."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import httpx2

from askhop.core.strings import clip
from askhop.core.translator import Failure, Translator
from askhop.models.local_server import HOST, KEY_VARIABLE
from askhop.models.weights import download, get_model_folder
from askhop.runtime.proxies import bypass_proxy
from askhop.settings import ModelSettings, Settings, get_environment

# A processor is slow to read a prompt, and a small model may ramble. These replace settings left at their defaults.
MODEL_DEFAULTS = {"context_tokens": 8192, "answer_tokens": 1024, "timeout": 900}
TIME_FACTOR = 6


def is_installed() -> bool:
    return all(map(find_spec, ("transformers", "torch", "accelerate", "fastapi", "uvicorn")))


def require_extra() -> None:
    if not is_installed():
        raise Failure("no_extra", extra="local")


def list_local_models(settings: Settings) -> list[ModelSettings]:
    return [model for model in (settings.model, *settings.models.values()) if model.local]


@contextmanager
def run_local_server(settings: Settings, model: ModelSettings) -> Iterator[None]:
    """Start the model's server, and point its settings at it."""
    require_extra()
    folder = get_model_folder(model.name) or download(model.name)
    print(Translator()("local.loading", name=model.name), file=sys.stderr, flush=True)
    with _start_server(model.name, folder) as port:
        bypass_proxy(f"{HOST}:{port}")
        model.base_url, model.api_key_variable = f"http://{HOST}:{port}/v1", KEY_VARIABLE
        for key, value in MODEL_DEFAULTS.items():
            if getattr(model, key) == getattr(ModelSettings(), key):
                setattr(model, key, value)
        for budget in (settings.budget, settings.research):
            if budget.seconds == type(budget)().seconds:
                budget.seconds *= TIME_FACTOR
        yield


@contextmanager
def _start_server(name: str, folder: Path) -> Iterator[int]:
    get_environment().setdefault(KEY_VARIABLE, secrets.token_urlsafe())
    with (
        tempfile.TemporaryFile() as output,
        # Leaving this block closes the pipe, and so does our death. A session of its own spares the server our Ctrl-C.
        subprocess.Popen(
            [sys.executable, "-P", "-m", "askhop.models.local_server", name, _choose_dtype(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            env={**get_environment(), "HF_HUB_OFFLINE": "1"},
            start_new_session=True,
        ) as server,
    ):
        assert server.stdout
        try:
            port = int(server.stdout.readline())
            # The server answers once the model is loaded.
            status = httpx2.get(f"http://{HOST}:{port}/health", timeout=None, trust_env=False).status_code
        except (ValueError, httpx2.HTTPError):
            output.seek(0)
            last_line = output.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise Failure("local_start", name=name, cause=clip(last_line, 300).rstrip(".")) from None
        if status != 401:
            raise Failure("local_start", name=name, cause="this version of Transformers would serve it with no key")
        yield port


def _choose_dtype(folder: Path) -> str:
    """Choose 32 bits if memory allows, since most processors then read a prompt several times faster than in 16."""
    if sys.platform != "linux" or shutil.which("nvidia-smi") or shutil.which("rocm-smi"):
        return "auto"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return "float32" if memory > 3 * sum(file.stat().st_size for file in folder.glob("*.safetensors")) else "auto"
