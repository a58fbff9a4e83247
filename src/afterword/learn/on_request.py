"""The learning that a caller asks for, and the status of the model's jobs."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from afterword.capture import intake
from afterword.core import files, limits
from afterword.core.deadline import LOCK_WAIT
from afterword.core.errors import AfterwordError, NotFound, UsageError
from afterword.core.learned import Claim, Job, Learned, Turn
from afterword.core.results import Meter
from afterword.core.settings import Mode
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.learn import accounts, claims, documents, dream, model_jobs, results
from afterword.learn.model_jobs import AnswerSource
from afterword.llm import database, jobs, meter, recordings
from afterword.memories import episodes, items, material, summaries
from afterword.vault import sessions
from afterword.vault.projects import Project

_TURNS = 60
_TURN_CHARS = 300


def answer_source(mode: Mode | None, file: Path | None) -> AnswerSource:
    """Check a mode and read a file of recordings, and return them as the source of a job's answers."""
    if mode not in (None, "replay", "replay-only", "live") or (file and mode == "live"):
        raise UsageError("the mode is replay, replay-only or live, and a live run takes no file to replay.")
    return AnswerSource(mode, recordings.read_file(file) if file else None)


def _uses_model(call: Call, answers: AnswerSource) -> bool:
    return call.home.settings.has_model or answers.given is not None or answers.mode == "replay-only"


def _caught_up(call: Call) -> tuple[Project | None, Gate]:
    """Capture what is new in the transcripts, and return the call's project and gate."""
    if call.at:
        raise UsageError("learning works on main. Leave out the branch.")
    intake.catch_up(call)
    return call.find_project(), call.gates()[0]


def _session_files(gate: Gate, session: str) -> list[str]:
    """Return the names of one session's files, or of all if `session` is empty, oldest first."""
    names = sorted(sessions.stamps(gate.scope), key=lambda name: gate.scope.file(name).stat().st_mtime)
    if not session:
        return names
    own = [name for name in names if name == sessions.name_of(name.split("/")[1], session)]
    if not own:
        raise NotFound(f"this project has nothing of the session {session[:60]!r}. Hits show their session.")
    return own


def summarize(call: Call, session: str, answers: AnswerSource) -> Learned:
    """Bring one session's summary up to date, or every session's if `session` is empty."""
    project, gate = _caught_up(call)
    found = Learned()
    behind = []
    for name in _session_files(gate, session):
        events = material.events_of(gate, gate.scope.file(name))
        its_episodes = episodes.extractor(call.home, gate)(events)
        if summaries.keep(gate, events, its_episodes, LOCK_WAIT):
            found.stored.append(summaries.id_of(events))
        if results.untold(gate, events, its_episodes, again=answers.mode == "live"):
            behind.append(("results", name))
        if answers.mode == "live" or accounts.is_behind(gate, events):
            behind.append(("summary", name))
    if project and _uses_model(call, answers):
        found.add(model_jobs.run_now(call.home, project, behind, answers))
    return found


def turns(call: Call, session: str) -> list[Turn]:
    """Return a session's last turns. The default session is the caller's own, or else the latest."""
    _, gate = _caught_up(call)
    if not (names := _session_files(gate, session)):
        return []
    own = sessions.name_of(call.caller.name, call.caller.session)
    name = own if own in names and not session else names[-1]
    events = material.events_of(gate, gate.scope.file(name))[-_TURNS:]
    return [
        Turn(each.id, each.speaker, material.as_line(each, _TURN_CHARS).removeprefix(f"{each.speaker}: "))
        for each in events
    ]


def check_claims(call: Call, given: Sequence[object]) -> Learned:
    """Check the claims that an agent sends, and store those that their turns support."""
    try:
        some = msgspec.convert(given, list[Claim], from_attributes=True)
    except msgspec.ValidationError as error:
        raise UsageError(f"{error}. A claim has: {', '.join(Claim.__struct_fields__)}.") from None
    if len(some) > limits.CLAIMS:
        raise UsageError(f"that is over the limit of {limits.CLAIMS} claims. Send them in parts.")
    _, gate = _caught_up(call)
    cited = items.find_events(call, [each.turn for each in some])
    return claims.keep(gate, call.caller, some, cited)


def distil(call: Call, document: Path, answers: AnswerSource) -> Learned:
    documents.read(document)  # so that no job is queued for a document that can't be read
    _caught_up(call)
    job = "distil", str(document.absolute())
    return model_jobs.run_now(call.home, call.project(), [job], answers)


def mine(call: Call, answers: AnswerSource) -> Learned:
    project, _ = _caught_up(call)
    return model_jobs.run_now(call.home, project, [("mine", "")], answers) if project else Learned()


def dream_now(call: Call, answers: AnswerSource) -> Learned:
    project, gate = _caught_up(call)
    if project and _uses_model(call, answers):
        return model_jobs.run_now(call.home, project, [("dream", "")], answers)
    return dream.dream(gate, call.caller) if project else Learned()


def run_waiting(call: Call, answers: AnswerSource) -> Learned:
    project, _ = _caught_up(call)
    return model_jobs.run_now(call.home, project, None, answers) if project else Learned()


def model_meter(call: Call) -> Meter | None:
    settings = call.home.settings
    if not settings.has_model:
        return None
    with database.opened(settings.state, create=False) as opened:
        return meter.read(opened, settings)


def job_list(call: Call, limit: int) -> list[Job]:
    if not 1 <= limit <= limits.HITS:
        raise UsageError(f"the limit can't be {limit}. Give 1 to {limits.HITS:,}.")
    project = call.find_project()
    with database.opened(call.home.settings.state, create=False) as opened:
        return jobs.listing(opened, project.ids, project.name, limit) if project else []


def export_recordings(call: Call, path: Path) -> int:
    """Write the project's recordings to a new file, and return how many there are."""
    if path.exists():
        raise AfterwordError(f"{path} exists, and is never overwritten. Choose another name.")
    project = call.find_project()
    with database.opened(call.home.settings.state, create=False) as opened:
        found = recordings.of_projects(opened, project.ids) if project else []
    files.write_atomic(path, b"".join(msgspec.json.encode(each) + b"\n" for each in found))
    return len(found)
