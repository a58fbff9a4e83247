"""The embedder, which turns text into vectors with an ONNX encoder that is stored on this machine."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterword.core.errors import AfterwordError, describe
from afterword.core.ids import stable_id
from afterword.core.settings import user_home

Floats = NDArray[np.float32]

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_PIECE = re.compile(r"[^\W_]+|\S")
MAX_TOKENS = 256


class Unusable(AfterwordError):
    """The embedder's files are present, but it does not run."""


@dataclass(frozen=True, slots=True)
class Embedding:
    vector: Floats
    tokens: Floats
    """One unit vector for each token, without the two that mark the ends."""


class Embedder:
    def __init__(self, name: str, folder: Path, weights: Path) -> None:
        self.name, self._tokenizer_file, self._weights = name, folder / _TOKENIZER, weights
        stat = weights.stat()
        # The Hugging Face cache names files by their digest. Any other file is known by its path and time.
        identity = weights.resolve().name if weights.is_symlink() else f"{weights}:{stat.st_mtime_ns}"
        self.stamp = stable_id("v", identity, str(stat.st_size))
        """The name under which its vectors are stored, so that different embedders' vectors never mix."""

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[str]]:
        """The ONNX session, the tokenizer, and the names of the session's inputs."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime otherwise reports its use to Microsoft
        try:
            import onnxruntime
            from tokenizers import Tokenizer, Truncation

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            options.log_severity_level = 4
            session = onnxruntime.InferenceSession(str(self._weights), options, ["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(self._tokenizer_file)
            tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
            return session, tokenizer.compile(), [each.name for each in session.get_inputs()]
        except Exception as error:
            raise self._unusable(error) from None

    def _unusable(self, error: Exception) -> Unusable:
        return Unusable(f"the embedder at {self._weights} does not run ({describe(error)}). Replace it.")

    def embed(self, text: str) -> Embedding:
        """Return the embedding of one text.

        Texts are never batched, because a quantised encoder's output depends on the rest of its batch.
        """
        session, tokenizer, inputs = self._loaded
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        try:
            states = session.run(None, {name: given.get(name, ids * 0) for name in inputs})[0][0]
            return Embedding(_unit(states.mean(axis=0)), _unit(states[1:-1] if len(states) > 2 else states))
        except Exception as error:
            raise self._unusable(error) from None

    def pieces(self, text: str) -> list[tuple[str, int]]:
        """Return each word or punctuation mark of a text, with the number of tokens that it makes."""
        encode = self._loaded[1].encode
        return [(piece, len(encode(piece).ids) - 2) for piece in _PIECE.findall(text)]


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / (np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)) + 1e-9)
    return unit


def hub_cache(env: Mapping[str, str]) -> Path:
    """Return the folder in which huggingface_hub keeps models, without importing that slow library."""
    if folder := env.get("HF_HUB_CACHE"):
        return Path(folder).expanduser()
    caches = Path(env.get("XDG_CACHE_HOME") or user_home(env) / ".cache")
    return Path(env.get("HF_HOME") or caches / "huggingface").expanduser() / "hub"


def is_folder(name: str) -> bool:
    """Return whether an embedder's name is a path, and not the name of a Hugging Face repository."""
    return os.path.isabs(os.path.expanduser(name))


def find(name: str, env: Mapping[str, str]) -> Embedder | None:
    """Return the named embedder, or None if it is not on this machine. This never uses the network."""
    if name == "off":
        return None
    try:
        folder = Path(name).expanduser()
        if not is_folder(name):
            repository = hub_cache(env) / f"models--{name.replace('/', '--')}"
            folder = repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
        weights = next((folder / file for file in _WEIGHTS if (folder / file).is_file()), None)
        return Embedder(name, folder, weights) if weights and (folder / _TOKENIZER).is_file() else None
    except OSError:
        return None


def download(name: str, env: Mapping[str, str]) -> None:
    import logging

    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        with disable_progress_bars():
            hf_hub_download(name, _TOKENIZER, cache_dir=hub_cache(env))
            for file in _WEIGHTS:
                with suppress(EntryNotFoundError):
                    hf_hub_download(name, file, cache_dir=hub_cache(env))
                    return
    except Exception as error:
        raise AfterwordError(f"{name} could not be downloaded ({type(error).__name__}).") from None
    raise AfterwordError(f"{name} has no ONNX weights that could be downloaded.")
