"""Masking in the vault's files whatever the journal says is masked."""

from collections.abc import Iterator
from contextlib import suppress

from afterword.core import files, inputs, limits
from afterword.core.errors import BadInput
from afterword.core.text import MARK
from afterword.vault import masks, objects, sessions
from afterword.vault.journal import Entry
from afterword.vault.scope import Scope
from afterword.vault.writer import Writer

_LEAD = 8


def rewrite(writer: Writer) -> None:
    """Bring the memories' and sessions' files into line. It needs the old objects, and can be run again."""
    scope = writer.scope
    for entry in scope.journal.entries:
        if entry.op == masks.OP and entry.id in scope.heads:
            _rewrite_memory(scope, entry)
    for path in sessions.every_file(scope) if scope.rulings.masks else ():
        events = list(sessions.events_in([path]))
        if [*map(scope.rulings.masked, events)] != events:
            writer.revise(str(path.relative_to(scope.folder)), events)


def _rewrite_memory(scope: Scope, mask: Entry) -> None:
    """A file may have private parts, and among them a secret that only an old version gave away."""
    put, old = scope.heads[mask.id].put, objects.read(scope.objects, mask.ids[0])
    new, current = scope.version(mask), scope.version(put)
    if not (old and new and current) or current.is_linked:
        return
    path = (old if put.object == mask.object else current).path
    aside = scope.set_aside(mask.id)  # a join can leave a copy there while the memory lives
    own = [(scope.file(path), scope.file(current.path))] if scope.is_live(mask.id) else []
    for source, target in [*own, (aside, aside)]:
        with suppress(FileNotFoundError, BadInput):
            masked = written = inputs.read_text(source, limits.MEMORY_BYTES)
            if put.object == mask.object and written == old.markdown:
                masked = new.markdown
            for lead, secret in _lost(old.markdown, new.markdown) if masked != current.markdown else ():
                lead = lead if secret in current.markdown else ""  # it is also an ordinary word there
                masked = masked.replace(lead + secret, lead + MARK)
            if (masked, target) != (written, source):
                files.write_atomic(target, files.as_saved(masked, source))
            if target != source:
                source.unlink()


def _lost(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yield the parts of `old` that marks have taken the place of in `new`, each after its lead-in."""
    first, *rest = new.split(MARK)
    position = len(first)
    for number, kept in enumerate(rest, 1):
        end = len(old) - len(kept) if number == len(rest) else old.find(kept, position + 1)
        if len(lost := old[position:end]) >= 3 and MARK not in lost:
            yield old[max(position - _LEAD, 0) : position], lost
        position = end + len(kept)
