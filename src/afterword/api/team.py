"""`Memory`'s methods for sharing with a team. Only a person may give consent, or rule for other members."""

from afterword.admin import residue
from afterword.api.handle import Handle
from afterword.core.team import Member, Nothing, Preview, Reviewed, Said, Synced, TeamStatus
from afterword.core.text import storable
from afterword.team import membership
from afterword.team.consent import Share


class TeamMethods(Handle):
    def join_team(self, url: str, token: str, *, yes: bool = False) -> Member:
        """Join the team at a hub, and return your membership. Nothing is sent until a project is shared."""
        with self._use(yes=yes) as call:
            return membership.join(call, url, token)

    def leave_team(self, team: str = "", *, yes: bool = False) -> Member:
        """Forget a team's token and stop sharing with it. Return the membership that ended.

        What has already been exchanged stays on both sides.
        """
        with self._use(yes=yes) as call:
            return membership.leave(call, team)

    def share(
        self,
        *,
        team: str = "",
        name: str = "",
        summaries: bool = False,
        sessions: bool = False,
        background: bool = False,
        dry_run: bool = False,
        yes: bool = False,
    ) -> Preview:
        """Let this project's memories go to the team at each sync, and return what will be sent.

        This replaces any earlier choice of what to share.
        """
        choice = Share(
            workspace=team, name=name, since=0, summaries=summaries, sessions=sessions, background=background
        )
        with self.at(None)._use(yes=yes) as call:
            return membership.share(call, choice, dry_run=dry_run)

    def unshare(self, *, yes: bool = False) -> None:
        """Stop sharing this project. What has already been sent stays with the team."""
        with self._use(yes=yes) as call:
            membership.unshare(call)

    def team_status(self) -> TeamStatus:
        """Return which team this project is shared with, what is shared, and how the last sync went."""
        with self.at(None)._use() as call:
            return membership.status(call)

    def team_members(self, team: str = "") -> list[Member]:
        """Return the team's members and their roles. `team` names the workspace, if you are in several."""
        from afterword.team import exchange

        with self._use() as call, exchange.connected(membership.team_named(call, team)) as client:
            return client.ask("members", Nothing(), list[Member])

    def sync_team(self) -> Synced:
        """Send new changes to the hub and fetch the team's, and return how many went each way.

        If a sync is interrupted, the next one continues from where it stopped.
        """
        from afterword.team import exchange

        with self.at(None)._use_syncing_skills() as call, residue.clearing(call.home):
            return exchange.sync(call)

    def search_team(self, query: str, k: int = 10) -> list[Said]:
        """Return the `k` best passages from the raw sessions on the hub. The query is sent to the hub."""
        from afterword.team import exchange

        with self._use() as call:
            return exchange.search(call, storable(query), k)

    def team_review(self) -> list[Reviewed]:
        """Return each version of the team's rules and skills that this member may read, oldest first."""
        from afterword.team import exchange

        with self._use() as call:
            return exchange.versions(call)

    def approve_for_team(self, version: str, *, yes: bool = False) -> Synced:
        """Approve another member's version of a rule or skill for everyone, and return the sync's result."""
        from afterword.team import exchange

        with self.at(None)._use_syncing_skills(yes=yes) as call, residue.clearing(call.home):
            return exchange.rule_on(call, version, "approve")

    def withdraw_from_team(self, version: str, *, yes: bool = False) -> Synced:
        """Withdraw a version of a rule or skill from the team, and return the sync's result.

        If the version is in use, every replica goes back to the version before it.
        """
        from afterword.team import exchange

        with self.at(None)._use_syncing_skills(yes=yes) as call, residue.clearing(call.home):
            return exchange.rule_on(call, version, "withdraw")
