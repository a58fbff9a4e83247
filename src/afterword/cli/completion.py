"""`afterword completion`."""

from typing import Literal

from afterword.cli.options import DEFAULTS, Options


def completion(
    shell: Literal["bash", "zsh", "fish", "powershell"], /, *, options: Options = DEFAULTS
) -> None:
    """Print a script that completes commands and flags in your shell.

    Save it once, as in `afterword completion bash > ~/.afterword.bash`, and source that file from your
    shell's start-up file.
    """
    from afterword.cli.app import build

    script = build().generate_completion(shell=shell)
    options.show({"script": script}, [script])
