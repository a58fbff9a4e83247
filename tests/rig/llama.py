"""The real `llama-server` with a small SmolLM2, on loopback. Run by itself, it fetches the model."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import httpx2

PROGRAMS = Path(__file__).parents[2] / ".dev" / "llama" / "bin"
WEIGHTS = Path(__file__).parents[2] / ".dev" / "smollm" / "135M.gguf"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_START_SECONDS = 120


def fetch() -> None:
    """Download the model and convert it, unless that has been done."""
    from huggingface_hub import hf_hub_download

    if not WEIGHTS.exists():
        paths = [Path(hf_hub_download(MODEL, name, cache_dir=WEIGHTS.parent / "hub")) for name in _FILES]
        converter = Path(__file__).with_name("to_gguf.py")
        subprocess.run([PROGRAMS / "python", "-I", converter, paths[0].parent, WEIGHTS], check=True)


def _is_ready(url: str) -> bool:
    with contextlib.suppress(httpx2.HTTPError):
        return httpx2.get(f"{url}/health", trust_env=False).status_code == 200
    return False


@contextlib.contextmanager
def serving(folder: Path, context: int) -> Iterator[str]:
    """Run a server on one thread, with `folder` as its home and for its log, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    argv = [PROGRAMS / "llama-server", "--model", WEIGHTS, "--host", "127.0.0.1", "--port", str(port)]
    argv += ["--ctx-size", str(context), "--threads", "1", "--parallel", "1", "--seed", "1", "--offline"]
    argv += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    env = {"HOME": str(folder), "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    url, log = f"http://127.0.0.1:{port}", folder / "llama-server.log"
    with log.open("wb") as output, subprocess.Popen(argv, env=env, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_ready(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"llama-server did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.1)
            yield f"{url}/v1"
        finally:
            server.kill()


if __name__ == "__main__":
    fetch()
