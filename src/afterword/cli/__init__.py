"""The `afterword` command: it parses, calls the API and renders."""


def main() -> int:
    from afterword.cli.app import run

    return run()
