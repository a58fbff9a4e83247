"""Turning sessions and documents into lessons, summaries and skills.

`mode` and `replay` say where a model's decisions come from: its recordings, a file of them, or a call.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from afterword.api.handle import Handle, PathName
from afterword.core.learned import Claim, Job, Learned, Skill, Turn
from afterword.core.reports import Difference
from afterword.core.results import Meter
from afterword.core.settings import Mode
from afterword.learn import on_request, skill_review
from afterword.learn.model_jobs import AnswerSource


def _how(mode: Mode | None, replay: PathName | None) -> AnswerSource:
    return on_request.answer_source(mode, Path(replay) if replay else None)


class LearnMethods(Handle):
    def learn_lessons(self) -> Learned:
        """Look through every session for a command that failed and was then made to work."""
        with self._use() as call:
            return on_request.find_lessons(call)

    def summarize(
        self, session: str = "", *, mode: Mode | None = None, replay: PathName | None = None
    ) -> Learned:
        """Bring one session's summary up to date, or all. A model, if there is one, adds its account."""
        with self._use() as call:
            return on_request.summarize(call, session, _how(mode, replay))

    def turns(self, session: str = "") -> list[Turn]:
        """A session's last turns, with the ids that a claim cites."""
        with self._use() as call:
            return on_request.turns(call, session)

    def distil(self, claims: Sequence[Claim | Mapping[str, str]]) -> Learned:
        """Store the claims that their turns support. Each has `text`, `turn`, and `quote` or `command`."""
        with self._use() as call:
            return on_request.check_claims(call, claims)

    def distil_document(
        self, document: PathName, *, mode: Mode | None = None, replay: PathName | None = None
    ) -> Learned:
        """Have the model turn prose into claims, on a branch."""
        with self._use() as call:
            return on_request.distil(call, Path(document), _how(mode, replay))

    def mine_skills(self, *, mode: Mode | None = None, replay: PathName | None = None) -> Learned:
        """Have the model propose skills from the sessions that it has not read yet."""
        with self._use() as call:
            return on_request.mine(call, _how(mode, replay))

    def dream(self, *, mode: Mode | None = None, replay: PathName | None = None) -> Learned:
        """Propose merges and links on the branch `dream`."""
        with self._use() as call:
            return on_request.dream_now(call, _how(mode, replay))

    def run_jobs(self, *, mode: Mode | None = None, replay: PathName | None = None) -> Learned:
        """Work off this project's queued and failed jobs."""
        with self._use() as call:
            return on_request.run_waiting(call, _how(mode, replay))

    def jobs(self, *, limit: int = 20) -> list[Job]:
        """Newest first."""
        with self._use() as call:
            return on_request.job_list(call, limit)

    def meter(self) -> Meter | None:
        """None if no model is configured."""
        with self._use() as call:
            return on_request.model_meter(call)

    def export_recordings(self, path: PathName) -> int:
        """Write this project's to a new file, for `replay`. Returns how many."""
        with self._use() as call:
            return on_request.export_recordings(call, Path(path))

    def skills(self) -> list[Skill]:
        with self.at(None)._use() as call:
            return skill_review.listing(call)

    def skill(self, name: str) -> Skill:
        with self.at(None)._use() as call:
            return skill_review.show(call, name)

    def diff_skill(self, name: str, old: int | None = None, new: int | None = None) -> Difference:
        """By default, the latest version against the one that it was made from."""
        with self.at(None)._use() as call:
            return skill_review.diff(call, name, old, new)

    def add_skill(self, path: PathName, *, everywhere: bool = False, yes: bool = False) -> Skill:
        """From a SKILL.md. A person's is approved at once; any other waits for one."""
        with self.at(None)._use(yes=yes) as call:
            return skill_review.add(call, Path(path), everywhere=everywhere)

    def approve_skill(self, name: str, version: int | None = None, *, yes: bool = False) -> Skill:
        """By default its latest version, which is then installed."""
        with self.at(None)._use(yes=yes) as call:
            return skill_review.approve(call, name, version)

    def roll_back_skill(self, name: str, *, yes: bool = False) -> Skill:
        with self.at(None)._use(yes=yes) as call:
            return skill_review.roll_back(call, name)

    def retire_skill(self, name: str, *, yes: bool = False) -> Skill:
        """Forget every version. It is not proposed again."""
        with self.at(None)._use(yes=yes) as call:
            return skill_review.retire(call, name)

    def install_skill(self, name: str, *, installed: bool = True) -> Skill:
        """With `installed=False`, keep it out of this machine's hosts until it is installed again."""
        with self.at(None)._use() as call:
            return skill_review.set_installed(call, name, installed=installed)
