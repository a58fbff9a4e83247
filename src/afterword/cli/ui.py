"""`afterword ui`."""

import sys
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from afterword.cli.options import DEFAULTS, Options, at_terminal

if TYPE_CHECKING:
    from afterword.home.call import Call


def serve_page(call: "Call", options: Options, port: int | None = None, *, browser: bool = True) -> None:
    """Serve the web page and print its address. It returns when the server is stopped."""
    from afterword.web.server import serve

    def announce(url: str) -> None:
        lines = [f"Afterword is at {url}", "Whoever has that address acts as you. Ctrl-C stops it."]
        options.show({"url": url}, lines)
        sys.stdout.flush()

    serve(call, port, announce, open_browser=browser and at_terminal())


def ui(
    *,
    port: int | None = None,
    browser: Annotated[bool, Parameter(negative="--no-browser")] = True,
    options: Options = DEFAULTS,
) -> None:
    """Look into your memory, and correct it, in a web page.

    Parameters
    ----------
    port
        The port on 127.0.0.1; by default 7419 or, if that is taken, any free one.
    browser
        Open the page in a browser, if the command is run in a terminal.
    """
    from afterword.admin.servers import open_for_page

    serve_page(open_for_page(options.project, terminal=at_terminal()), options, port, browser=browser)
