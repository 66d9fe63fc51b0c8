"""This module finds and downloads a local model's files, in the Hugging Face cache that other programs share."""

import sys
from importlib import import_module
from pathlib import Path

import httpx2

from askhop.core.translator import Failure, Translator

# This file is fetched last, so that it shows a download to be whole.
CONFIG = "config.json"
_WANTED = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]


def get_model_folder(name: str) -> Path | None:
    """Return the model's folder, if it is on this machine. The name may itself be a folder."""
    if Path(name).is_dir():
        return Path(name)
    try:
        config = import_module("huggingface_hub").try_to_load_from_cache(name, CONFIG)
    except ValueError:
        return None
    return Path(config).parent if isinstance(config, str) and any(Path(config).parent.glob("*.safetensors")) else None


def download(name: str) -> Path:
    """Download a model and return its folder. The size and the progress are shown on the terminal."""
    hub = import_module("huggingface_hub")
    hub.logging.set_verbosity_error()
    try:
        with hub.utils.disable_progress_bars():
            files = hub.snapshot_download(name, allow_patterns=_WANTED, ignore_patterns="*/*", dry_run=True)
        names = sorted((file.filename for file in files), key=lambda file: file == CONFIG)
        weights = [file for file in names if file.endswith(".safetensors")]
        if CONFIG not in names or not weights:
            raise Failure("local_weights", name=name)
        size = sum(file.file_size for file in files if file.will_download)
        notice = Translator()("local.download", name=name, gigabytes=size / 1e9, folder=hub.constants.HF_HUB_CACHE)
        print(notice, file=sys.stderr, flush=True)
        for file in weights:
            hub.hf_hub_download(name, file)
        with hub.utils.disable_progress_bars():
            paths = [hub.hf_hub_download(name, file) for file in names if file not in weights]
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise Failure("local_download", name=name, cause=cause or type(error).__name__) from None
    return Path(paths[-1]).parent
