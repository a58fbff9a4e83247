"""Real models other than the default embedder, downloaded once into the checkout."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from afterword import AfterwordError
from afterword.index import embedder, models

DEV = Path(__file__).parents[2] / ".dev"
E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def fetch(name: str, extras: Sequence[str] = embedder.EXTRAS) -> str:
    """Return the setting that chooses a model. Where a mirror has no ONNX weights, they are made."""
    from huggingface_hub import snapshot_download

    env, converted = {"HF_HUB_CACHE": str(DEV / "models")}, DEV / "converted" / name
    if (converted / "model_quantized.onnx").exists():
        return str(converted)
    with suppress(AfterwordError):
        if not models.find("model", name, env):
            models.download(name, env, extras)
        return name
    snapshot_download(name, local_dir=converted, allow_patterns=["*.json", "model.safetensors"])
    converter = Path(__file__).with_name("to_onnx.py")
    subprocess.run([DEV / "onnx" / "bin" / "python", "-I", converter, converted], check=True)
    (converted / "model.safetensors").unlink()
    return str(converted)
