"""`afterword completion`."""

from typing import Literal

from afterword.cli.options import DEFAULTS, Options


def completion(
    shell: Literal["bash", "zsh", "fish", "powershell"], /, *, options: Options = DEFAULTS
) -> None:
    """Print a script that completes commands and flags in your shell.

    For bash: afterword completion bash > ~/.local/share/bash-completion/completions/afterword
    """
    from afterword.cli.app import build

    script = build().generate_completion(shell=shell)
    options.show({"script": script}, [script])
