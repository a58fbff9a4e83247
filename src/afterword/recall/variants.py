"""A variant is a set of weights to add to the shipped ones. It reorders a recall's leaders."""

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
    """The primary, then its shadows: by default every other variant, and the control in any case."""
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
        """For each candidate, what each of the variant's weights adds to its score."""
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
        scores = self.scores(variant)
        return sorted(range(len(scores)), key=lambda index: -round(scores[index], 6))


def team_draft(first: Sequence[int], second: Sequence[int], chance: Random) -> dict[int, int | None]:
    """One order out of two, with the side (0 or 1) that picked each item.

    They toss for who starts each round. An item that both would pick at the top speaks for neither.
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
    """With no ledger there would be nothing to learn from it."""
    if settings.interleave == settings.primary or settings.telemetry == "off":
        return ""
    return settings.interleave


def arrange(settings: Settings, occasion: RankingInput, chance: Random) -> list[Placed]:
    """The order that is shown: the primary's, or that interleaved with its rival's."""
    primary, rival = named(settings, settings.primary), rival_of(settings)
    shares = occasion.shares(primary)
    order = occasion.order(primary)
    sides = team_draft(order, occasion.order(named(settings, rival)) if rival else order, chance)
    teams = {None: "", 0: settings.primary, 1: rival}
    return [Placed(index, shares[index], teams[side]) for index, side in sides.items()]
