"""`Memory`'s methods that turn sessions and documents into summaries and skills.

The parameters `mode` and `replay` say where the model's answers come from: the home's recordings, a file of
recordings, or the model itself.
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


def _answer_source(mode: Mode | None, replay: PathName | None) -> AnswerSource:
    return on_request.answer_source(mode, Path(replay) if replay else None)


class LearnMethods(Handle):
    def summarize(
        self, session: str = "", *, mode: Mode | None = None, replay: PathName | None = None
    ) -> Learned:
        """Bring one session's summary up to date, or every session's, and return what was stored.

        If a model is configured, it adds its own account of the session.
        """
        with self._use() as call:
            return on_request.summarize(call, session, _answer_source(mode, replay))

    def turns(self, session: str = "") -> list[Turn]:
        """Return a session's last turns, with the ids that a claim cites.

        The default is the caller's own session, or else the latest one.
        """
        with self._use() as call:
            return on_request.turns(call, session)

    def distil(self, claims: Sequence[Claim | Mapping[str, str]]) -> Learned:
        """Store the claims that their cited turns support, and return what was stored and dropped.

        Each claim has `text`, `turn`, and either `quote` or `command`.
        """
        with self._use() as call:
            return on_request.check_claims(call, claims)

    def distil_document(
        self, document: PathName, *, mode: Mode | None = None, replay: PathName | None = None
    ) -> Learned:
        """Have the model turn a document into claims on a branch, and return what was stored and dropped."""
        with self._use() as call:
            return on_request.distil(call, Path(document), _answer_source(mode, replay))

    def mine_skills(self, *, mode: Mode | None = None, replay: PathName | None = None) -> Learned:
        """Have the model propose skills from sessions that it has not read, and return what was stored."""
        with self._use() as call:
            return on_request.mine(call, _answer_source(mode, replay))

    def dream(self, *, mode: Mode | None = None, replay: PathName | None = None) -> Learned:
        """Propose merges and links between memories on the branch `dream`, and return what was stored."""
        with self._use() as call:
            return on_request.dream_now(call, _answer_source(mode, replay))

    def run_jobs(self, *, mode: Mode | None = None, replay: PathName | None = None) -> Learned:
        """Run this project's queued and failed model jobs now, and return what they stored."""
        with self._use() as call:
            return on_request.run_waiting(call, _answer_source(mode, replay))

    def jobs(self, *, limit: int = 20) -> list[Job]:
        """Return this project's latest model jobs, newest first."""
        with self._use() as call:
            return on_request.job_list(call, limit)

    def meter(self) -> Meter | None:
        """Return today's use of the model against its cap, or None if no model is configured."""
        with self._use() as call:
            return on_request.model_meter(call)

    def export_recordings(self, path: PathName) -> int:
        """Write this project's recordings to a new file, and return how many there are.

        The file can be passed as the `replay` argument of the methods that use the model.
        """
        with self._use() as call:
            return on_request.export_recordings(call, Path(path))

    def skills(self) -> list[Skill]:
        """Return this project's skills and the global ones."""
        with self.at(None)._use() as call:
            return skill_review.listing(call)

    def skill(self, name: str) -> Skill:
        """Return a skill with all its versions. `name` may also be the id of one of its versions."""
        with self.at(None)._use() as call:
            return skill_review.show(call, name)

    def diff_skill(self, name: str, old: int | None = None, new: int | None = None) -> Difference:
        """Return the difference between two versions of a skill.

        By default, it compares the latest version with the version that it was made from.
        """
        with self.at(None)._use() as call:
            return skill_review.diff(call, name, old, new)

    def add_skill(self, path: PathName, *, everywhere: bool = False, yes: bool = False) -> Skill:
        """Add a skill, or a new version of one, from a SKILL.md file, and return the skill.

        A version that a person adds is approved at once. Any other waits for a person's approval.
        """
        with self.at(None)._use(yes=yes) as call:
            return skill_review.add(call, Path(path), everywhere=everywhere)

    def approve_skill(self, name: str, version: int | None = None, *, yes: bool = False) -> Skill:
        """Approve and install a version of a skill, by default the latest, and return the skill."""
        with self.at(None)._use(yes=yes) as call:
            return skill_review.approve(call, name, version)

    def roll_back_skill(self, name: str, *, yes: bool = False) -> Skill:
        """Go back to the approved version before the one in use, and return the skill."""
        with self.at(None)._use(yes=yes) as call:
            return skill_review.roll_back(call, name)

    def retire_skill(self, name: str, *, yes: bool = False) -> Skill:
        """Forget every version of a skill, and return the skill. It will not be proposed again."""
        with self.at(None)._use(yes=yes) as call:
            return skill_review.retire(call, name)

    def install_skill(self, name: str, *, installed: bool = True) -> Skill:
        """Install an approved skill in this machine's hosts, and return the skill.

        With `installed=False`, it removes the skill from them until it is installed again.
        """
        with self.at(None)._use() as call:
            return skill_review.set_installed(call, name, installed=installed)
