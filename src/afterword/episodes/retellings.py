"""Retellings: the results that a model wrote for episodes, and their form in a summary's frontmatter."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from afterword.core.ids import stable_id

AUTHOR = "model"
"""The author of a hit whose text is a retelling."""
_TEXT, _BASIS = "result-", "basis-"


class Retelling(Struct, frozen=True):
    """What a model gave as an episode's result."""

    episode: str
    through: str
    """The id of the episode's last turn when the model read it."""
    digest: str
    """The digest of the episode's events, up to and including `through`."""
    cited: tuple[str, ...] = ()
    """The ids of the events whose words bear the text out."""
    text: str = ""
    """The result. It is empty if the model gave none that passed the checks, so that it isn't asked again."""

    @property
    def label(self) -> str:
        return f"written by a model from {', '.join(self.cited)}"


def summary_id(host: str, session: str) -> str:
    """Return the id of a session's summary, which holds the retellings of its episodes."""
    return stable_id("m", "summary", host, session)


def as_fields(retellings: Iterable[Retelling]) -> dict[str, str]:
    fields = {}
    for each in retellings:
        fields[_TEXT + each.episode] = each.text
        fields[_BASIS + each.episode] = " ".join((each.through, each.digest, *each.cited))
    return fields


def of_episode(fields: Mapping[str, str], episode: str) -> Retelling | None:
    """Return the retelling of one episode in a summary's fields, or None if there is none."""
    match fields.get(_BASIS + episode, "").split():
        case [through, digest, *cited]:
            return Retelling(episode, through, digest, tuple(cited), fields.get(_TEXT + episode, ""))
    return None


def in_fields(fields: Mapping[str, str]) -> list[Retelling]:
    """Return all the retellings in a summary's fields."""
    episodes = (name.removeprefix(_BASIS) for name in fields if name.startswith(_BASIS))
    return [found for episode in episodes if (found := of_episode(fields, episode))]
