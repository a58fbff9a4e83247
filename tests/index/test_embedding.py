"""Which passages get a vector, and in what order."""

import pytest

from afterword.index import embedding
from afterword.index.embedder import Embedder

from support import Session, import_events, texts


@pytest.fixture
def embedded(vectors, monkeypatch):
    """The passages that are given to the embedder, in order."""
    seen, embed = [], Embedder.embed

    def noting(self, text, *, is_passage=False):
        seen.extend([text] * is_passage)
        return embed(self, text, is_passage=is_passage)

    monkeypatch.setattr(Embedder, "embed", noting)
    return seen


def test_saved_memories_come_first_and_then_the_newest_turns(embedded, memory, monkeypatch):
    monkeypatch.setattr(embedding, "_PASSAGES_PER_SLICE", 1)
    memory.remember("Jobs run on Postgres")
    import_events(
        memory, [{"text": f"widget of {year}", "at": f"{year}-01-01"} for year in (2001, 2099, 2002)]
    )
    memory.index()
    assert embedded == ["Jobs run on Postgres", "widget of 2099", "widget of 2002", "widget of 2001"]


def test_a_text_is_embedded_once_however_often_and_whenever_it_is_said(embedded, memory):
    for sessions in (("one", "two"), ("three",)):
        import_events(memory, [{"text": "The kettle is broken", "session": name} for name in sessions])
        memory.index()
    assert embedded == ["The kettle is broken"]
    assert len(memory.search("appliance for boiling water").hits) == 3


def test_a_plain_tool_call_gets_no_vector_and_is_found_by_its_words(embedded, memory):
    session = Session("work").say("Why does the export hang?")
    session.use("Bash", command="ls zorquiblex").use(
        "Bash", "Error: no disk", failed=True, command="make export"
    )
    session.fire()
    coverage = memory.index()
    assert any("make export" in text for text in embedded)
    assert not any("zorquiblex" in text for text in embedded)
    assert coverage.embedded == coverage.passages
    assert texts(memory.search("zorquiblex", 1)) == ["Bash: ls zorquiblex"]
