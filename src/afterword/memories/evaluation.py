"""Scoring search and recall on labelled questions. Nothing is written to the ledger."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from afterword.core import inputs, limits
from afterword.core.errors import BadInput, Problem
from afterword.core.results import Evaluation, Hit, Progress
from afterword.core.text import canonical
from afterword.home.call import Call
from afterword.memories.lookup import Lookup
from afterword.recall.audience import Audience
from afterword.recall.filters import Search
from afterword.recall.measures import means, measure


@dataclass(frozen=True, slots=True)
class _Question:
    query: str
    relevant: frozenset[str]
    by_session: bool

    def names(self, hit: Hit) -> set[str | None]:
        """Return the names by which a label may refer to this hit."""
        names = (hit.session,) if self.by_session else (hit.id, hit.source_id, hit.title)
        return {canonical(name) for name in names if name}


def _question(fields: dict[str, Any]) -> _Question:
    query, by_session = fields.get("query"), fields.get("relevant_sessions") not in (None, [])
    if not isinstance(query, str) or not query.strip() or len(query) > limits.QUERY_CHARS:
        raise BadInput(f"`query` should be a string of 1 to {limits.QUERY_CHARS:,} characters. Correct it.")
    labels = fields.get("relevant_sessions" if by_session or "relevant" not in fields else "relevant")
    labels = labels if isinstance(labels, list) else [labels]
    if not all(type(label) in (str, int) for label in labels):
        raise BadInput("give `relevant` a list of ids, or `relevant_sessions`; [] if there is no answer.")
    return _Question(query, frozenset(canonical(str(label)) for label in labels), by_session)


def evaluate(call: Call, path: Path, progress: Progress) -> Evaluation:
    """Ask each labelled question in a JSON Lines file, and score the hits and the packs."""
    problems: list[Problem] = []
    questions = []
    for line in inputs.json_objects(path):
        try:
            questions.append(_question(line.fields()))
        except BadInput as error:
            problems.append(Problem(str(path), line.number, str(error)))
    if not questions:
        raise BadInput(
            str(problems[0]) if problems else f"{path} holds no questions. Write one on each line."
        )
    settings, warnings = call.home.settings, list[str]()
    measures, packed, alarms, missed = [], [], [], []
    for done, question in enumerate(questions, 1):
        lookup = Lookup(call, warnings=warnings)
        items = lookup.recall(question.query, Audience(settings.pack_items, settings.pack_tokens)).items
        if question.relevant:
            packed.append(any(question.names(hit) & question.relevant for hit in items))
            hits = lookup.search(question.query, Search(by_session=question.by_session)).hits
            measures.append(measure([*map(question.names, hits)], question.relevant))
            missed += [] if measures[-1]["hit@10"] else [question.query]
        else:
            alarms.append(bool(items))
        progress("Asking", done, len(questions))
    if measures and len(missed) == len(measures):
        warnings.append(
            "no labelled item was ever found. Check the project, and that the labels are its ids."
        )
    return Evaluation(
        questions=len(questions),
        measures=means(measures),
        packed=round(fmean(packed), 4) if packed else None,
        false_alarms=round(fmean(alarms), 4) if alarms else None,
        missed=missed,
        problems=problems,
        warnings=list(dict.fromkeys(warnings)),
    )
