"""Following what a person types while Claude Code is working.

Claude Code logs the text as it joins a queue. From there the text is dequeued as the next prompt, taken back
for editing, or removed and handed to the agent within the turn. Some versions keep no other record of that
last case.
"""

from afterword.hosts.records import Record, text_of

_PROMPTS_WAITED = 2
"""An entry that is still queued after this many prompts is taken to have been lost with its process."""


class Typeahead:
    """The state of Claude Code's queue, rebuilt from the operations in a transcript."""

    def __init__(self) -> None:
        self._queue: list[tuple[Record, int]] = []
        self._handed: list[str] = []
        self._prompts = 0

    @property
    def is_waiting(self) -> bool:
        return bool(self._queue)

    def was_handed(self, text: str) -> bool:
        """Return whether this text was taken from the queue and handed to the agent within a turn."""
        return text.strip() in self._handed

    def _leave(self, text: str) -> Record | None:
        """Remove and return the entry with this text or, if the text is empty, the oldest entry."""
        for place, (record, _) in enumerate(self._queue):
            if not text or text_of(record.get("content")).strip() == text:
                return self._queue.pop(place)[0]
        return None

    def operate(self, record: Record) -> Record | None:
        """Apply an operation to the queue. Return the entry that it handed to the agent, if any."""
        operation, text = record.get("operation"), text_of(record.get("content")).strip()
        if operation == "enqueue":
            self._queue = [*self._queue[-100:], (record, self._prompts)]
        elif operation == "dequeue":
            self._leave(text)
        elif operation == "popAll":
            self._queue.clear()
        elif operation == "remove" and (entry := self._leave(text)):
            self._handed = [*self._handed[-100:], text_of(entry.get("content")).strip()]
            return entry
        return None

    def arrived(self, text: str, *, as_prompt: bool) -> bool:
        """Note text that came in a record of its own. Return whether it was already read from the queue."""
        if is_repeat := self.was_handed(text):
            self._handed.remove(text.strip())
        elif text.strip():
            self._leave(text.strip())
        if as_prompt and not is_repeat:
            self._prompts += 1
            self._handed.clear()
            self._queue = [each for each in self._queue if self._prompts - each[1] < _PROMPTS_WAITED]
        return is_repeat
