"""A clock that is set wrong by days, and then right again."""

from support import FACT, QUESTION, Session, later, ledger_rows


def test_a_leap_forward_loses_no_count(memory):
    memory.remember(FACT)
    for day in (-3, -1, 0):
        with later(days=day):
            memory.search(QUESTION)
    with later(days=400):
        memory.search(QUESTION)
        assert memory.observations().count == 1
    assert memory.usage().calls["search"].delivered == 4


def test_recalls_still_expire_after_one_from_the_future(memory):
    memory.remember(FACT)
    for day in (400, *range(12)):
        with later(days=day):
            memory.search(QUESTION)
    assert ledger_rows("SELECT count(*) FROM recalls") == [(1 + 7,)]


def test_a_session_from_the_future_takes_in_no_later_calls_and_is_closed(memory):
    memory.remember(FACT)
    with later(days=3):
        memory.search(QUESTION)
    memory.search(QUESTION)
    sessions = memory.trace().sessions
    assert [len(memory.trace(session=each.session).recalls) for each in sessions] == [1, 1]
    assert [bool(each.ended) for each in sessions] == [False, True]


def test_no_session_ends_before_it_began(memory):
    memory.remember(FACT)
    with later(days=3):
        Session("s").ask(QUESTION)
    Session("s").fire("SessionEnd")
    (session,) = memory.trace().sessions
    assert session.ended == session.started
