"""The form in which an event is stored: shortened, with private texts masked and no file's content."""

from contextlib import suppress

from msgspec.structs import replace

from afterword.core.errors import Refused
from afterword.core.records import SHELLS, Event
from afterword.gate.checks import admit_event
from afterword.gate.redaction import redact
from afterword.home.private_texts import Mask, without_marked
from afterword.hosts.background import RUNNING
from afterword.hosts.failures import error_lines
from afterword.hosts.file_contents import without_contents
from afterword.vault.checkout import Checkout

_TURN_CHARS = 50_000
_COMMAND_CHARS = 400
_FORM_CHARS = {"plan": 30_000, "commit": 10_000, "pull-request": 10_000, "report": 20_000,
               "compaction": 20_000, "recap": 2_000, "title": 200}  # fmt: skip
_MARGIN = 100_000
"""How far beyond a cut a text is redacted, so that the cut hides no secret from redaction."""
_GAP = "\n[… the middle of this text is left out …]\n"


def _start_of(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    text = redact(text[: limit + _MARGIN])
    return text if len(text) <= limit else text[:limit] + " …"


def _ends_of(text: str, limit: int) -> str:
    """Return the text without its middle if it is too long. People write before and after what they paste."""
    if len(text) <= limit:
        return text
    half, reach = (limit - len(_GAP)) // 2, limit + _MARGIN
    if len(text := without_marked(text)) > 2 * reach:
        return redact(text[:reach])[:half] + _GAP + redact(text[-reach:])[-half:]
    text = redact(text)
    return text if len(text) <= limit else text[:half] + _GAP + text[-half:]


def _limit(event: Event) -> int:
    return _COMMAND_CHARS if event.tool else _FORM_CHARS.get(event.form, _TURN_CHARS)


def masked(event: Event, mask: Mask) -> Event:
    """Return the event with every repeat of a private text masked."""
    if not mask:
        return event
    names = ("text", "about", "error", "change", "change_for", "folder")
    texts = {name: mask.over(redact(getattr(event, name))) for name in names}
    return replace(event, **texts, branch=mask.over(event.branch), files=tuple(map(mask.over, event.files)))


def _with_paths(event: Event, text: str, checkout: Checkout) -> Event:
    files = tuple(map(checkout.relative, event.files))
    folder = checkout.relative(event.folder) if event.folder else "."
    text = " ".join(filter(None, (text, *files)))
    return replace(event, text=text, files=files, folder="" if folder == "." else folder)


def short_form(event: Event, checkout: Checkout) -> Event:
    """Return the event as it is stored: with its texts shortened, and its paths relative to the checkout."""
    if not event.tool:
        tool, colon, command = event.about.partition(": ")
        about = tool + colon + without_contents(command) if tool.lower() in SHELLS else event.about
        cut = _start_of if event.form else _ends_of
        return replace(event, text=cut(event.text, _limit(event)), about=_start_of(about, _COMMAND_CHARS))
    ending = RUNNING if event.text.endswith(RUNNING) else ""
    command = event.text.removesuffix(ending)
    text = _start_of(without_contents(command) if event.is_shell else command, _COMMAND_CHARS) + ending
    return replace(_with_paths(event, text, checkout), error=error_lines(event.error))


def form_for_id(event: Event, checkout: Checkout) -> Event:
    """Return the event from which its id is made.

    Rulings name ids, so this must go on giving the same text for the same record, however `short_form`
    improves.
    """
    text = _start_of(event.text, _limit(event))
    if event.tool:
        return replace(_with_paths(event, text, checkout), error="")
    return replace(event, text=text, about=_start_of(event.about, _COMMAND_CHARS))


def id_of(event: Event) -> str:
    """Return the id that the event's content gives it, or "" if the gate would refuse it."""
    with suppress(Refused):
        return admit_event(event, "").id
    return ""
