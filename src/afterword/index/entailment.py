"""The conflict model: an entailment (NLI) classifier, whose output is weighed with signs from the wording.

The classifier alone takes "staging uses X" and "production uses Y" for a contradiction.
"""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np

from afterword.index import verdicts
from afterword.index.embedder import Embedder
from afterword.index.models import Model
from afterword.language import conflict_signs

CONFIG = "config.json"
FITTED_TO = "cross-encoder/nli-deberta-v3-xsmall"
"""The model whose output the shipped weights were fitted to."""
_RELATED = 0.5
"""The cosine above which two sentences are about the same thing."""
_LABELS = ("contradiction", "entailment", "neutral")


def odds(signs: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """Return a score that is above zero for a conflict. It is zero if there are no signs."""
    return sum(weights[name] * value for name, value in signs.items())


class Judge:
    def __init__(self, model: Model, embedder: Embedder | None) -> None:
        self.model = model
        self._vector = lru_cache(4096)(embedder.likeness_vector) if embedder else None

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[str]]:
        return self.model.load()

    @cached_property
    def _order(self) -> list[int]:
        """Where each of the `_LABELS` stands in the classifier's output."""
        labels = msgspec.json.decode((self.model.folder / CONFIG).read_bytes())["id2label"]
        places = {label.lower(): int(place) for place, label in labels.items()}
        return [places[label] for label in _LABELS]

    def logits(self, premise: str, hypothesis: str) -> list[float]:
        """Return the classifier's scores for contradiction, entailment and neither."""
        session, tokenizer, inputs = self._loaded
        try:
            encoded = tokenizer.encode((premise, hypothesis))
            ids, types = np.array([encoded.ids], np.int64), np.array([encoded.type_ids], np.int64)
            given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": types}
            output = session.run(None, {name: given[name] for name in inputs})[0][0]
            return [float(output[place]) for place in self._order]
        except Exception as error:
            raise self.model.unusable(error) from None

    def _are_related(self, old: str, new: str, worded: Mapping[str, float]) -> bool:
        """Return whether two sentences have one subject. The classifier finds most others contradictory."""
        if not self._vector:
            return not worded["one shared word"]
        return float(self._vector(old) @ self._vector(new)) > _RELATED

    def signs(self, older: str, newer: str) -> dict[str, float]:
        """Return the signs of the wording and of the classifier, or none if the texts are unrelated."""
        old, new = conflict_signs.closest_sentences(older, newer)
        if not (worded := conflict_signs.signs(old, new)) or not self._are_related(old, new, worded):
            return {}
        forward, back = self.logits(old, new), self.logits(new, old)
        least, most = sorted(each[0] - float(np.logaddexp(each[1], each[2])) for each in (forward, back))
        return worded | {
            "least contradiction": least,
            "most contradiction": most,
            "most entailment": max(forward[1], back[1]),
            "forward contradiction": forward[0] - forward[2],
            "forward entailment": forward[1] - forward[2],
            "back contradiction": back[0] - back[2],
            "back entailment": back[1] - back[2],
            "contradiction in a change": least * worded["change"],
            "contradiction of another thing": least * worded["other thing"],
            "bias": 1,
        }

    def conflicts(self, older: str, newer: str) -> bool:
        """Return whether the newer text gives another value for something that the older states."""
        return odds(self.signs(older, newer), verdicts.weights()) > 0
