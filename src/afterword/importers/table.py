"""The sorts of thing that can be imported."""

from collections.abc import Callable

from afterword.importers import events, markdown, transcripts
from afterword.importers.job import Job

IMPORTERS: dict[str, Callable[[Job], None]] = {
    "events": events.run,
    "transcripts": transcripts.run,
    "markdown": markdown.run,
}
