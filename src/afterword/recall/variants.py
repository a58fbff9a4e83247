"""Variants: sets of weights that are added to the shipped ones, and that reorder a recall's leaders."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from afterword.core.errors import AfterwordError
from afterword.core.settings import CONTROL, Settings, Variant
from afterword.ledger.recalls import Candidate, Placed
from afterword.recall import activation
from afterword.recall.activation import UseHistory
from afterword.recall.weights import shipped

_ACT_R = {"activation": 0.6, "storage": 0.4, "spreading": 0.2}
BUILT_IN = {
    CONTROL: Variant(),
    "compressed-0.2": Variant(_ACT_R, idle=0.2),
    "compressed-0.5": Variant(_ACT_R, idle=0.5),
    "wall-clock": Variant(_ACT_R, idle=1),
}


def feature_names() -> list[str]:
    return [*shipped().hybrid.ranking, *activation.FEATURES]


def named(settings: Settings, name: str) -> Variant:
    """Return the variant with this name. Raise an error if it is unknown or badly defined."""
    known = settings.variants | BUILT_IN
    if name not in known:
        raise AfterwordError(f"there is no variant {name[:40]!r}. Use one of: {', '.join(sorted(known))}.")
    if name in BUILT_IN and name in settings.variants:
        raise AfterwordError(f"{settings.config}: the variant {name} is built in. Give yours another name.")
    if unknown := known[name].weights.keys() - set(feature_names()):
        raise AfterwordError(
            f"{settings.config}: the variant {name} weighs {min(unknown)[:40]!r}, which is no feature. "
            f"Use some of: {', '.join(feature_names())}."
        )
    return known[name]


def in_play(settings: Settings) -> dict[str, Variant]:
    """Return the primary variant, then its shadows, by name.

    By default every other variant is a shadow, and the control always is.
    """
    shadows = [*BUILT_IN, *settings.variants] if settings.shadows is None else settings.shadows
    names = filter(None, (settings.primary, CONTROL, *shadows, settings.interleave))
    return {name: named(settings, name) for name in names}


@dataclass(frozen=True, slots=True)
class RankingInput:
    """A recall, as a variant sees it."""

    candidates: Sequence[Candidate]
    history: UseHistory | None
    session: int | None
    at: float

    def features(self, candidate: Candidate, idle: float) -> dict[str, float]:
        if not self.history:
            return candidate.features
        return candidate.features | self.history.features(candidate.memory_id, self.session, self.at, idle)

    def shares(self, variant: Variant) -> list[dict[str, float]]:
        """Return, for each candidate, what each of the variant's weights adds to its score."""
        by_use = not variant.weights.keys().isdisjoint(activation.FEATURES)
        values = (self.features(each, variant.idle) if by_use else each.features for each in self.candidates)
        return [
            {name: weight * each[name] for name, weight in variant.weights.items() if each.get(name)}
            for each in values
        ]

    def scores(self, variant: Variant) -> list[float]:
        added = (sum(each.values()) for each in self.shares(variant))
        return [each.score - each.boost + more for each, more in zip(self.candidates, added, strict=True)]

    def order(self, variant: Variant) -> list[int]:
        """Return the candidates' positions in the order that the variant gives them, best first."""
        scores = self.scores(variant)
        return sorted(range(len(scores)), key=lambda index: -round(scores[index], 6))


def team_draft(first: Sequence[int], second: Sequence[int], chance: Random) -> dict[int, int | None]:
    """Interleave two orders, and return each item with the side (0 or 1) that picked it.

    A coin toss decides which side starts each round. The items at the top on which both orders agree count
    for neither side, and get None.
    """
    picked: dict[int, int | None] = {}
    for one, other in zip(first, second, strict=True):
        if one != other:
            break
        picked[one] = None
    rests = iter(first), iter(second)
    while len(picked) < len(first):
        for side in chance.sample((0, 1), 2):
            item = next((item for item in rests[side] if item not in picked), None)
            if item is not None:
                picked[item] = side
    return picked


def rival_of(settings: Settings) -> str:
    """Return the name of the variant to interleave with the primary, or an empty string if there is none.

    There is none while the ledger is off, because nothing could be learned from it.
    """
    if settings.interleave == settings.primary or settings.telemetry == "off":
        return ""
    return settings.interleave


def arrange(settings: Settings, recall: RankingInput, chance: Random) -> list[Placed]:
    """Return the order that is shown: the primary variant's, interleaved with its rival's if it has one."""
    primary, rival = named(settings, settings.primary), rival_of(settings)
    shares = recall.shares(primary)
    order = recall.order(primary)
    sides = team_draft(order, recall.order(named(settings, rival)) if rival else order, chance)
    teams = {None: "", 0: settings.primary, 1: rival}
    return [Placed(index, shares[index], teams[side]) for index, side in sides.items()]
