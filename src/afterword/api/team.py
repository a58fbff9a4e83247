"""Sharing with a team. What gives consent, or rules for others, takes a person."""

from afterword.admin import residue
from afterword.api.handle import Handle
from afterword.core.team import Member, Nothing, Preview, Reviewed, Said, Synced, TeamStatus
from afterword.core.text import storable


class TeamMethods(Handle):
    def join_team(self, url: str, token: str, *, yes: bool = False) -> Member:
        """Nothing leaves until a project is shared."""
        from afterword.team import membership

        with self._use(yes=yes) as call:
            return membership.join(call, url, token)

    def leave_team(self, team: str = "", *, yes: bool = False) -> Member:
        """Forget its token and stop sharing with it. What each side has stays."""
        from afterword.team import membership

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
        """Let this project's memories go to the team at each sync. It replaces any earlier choice."""
        from afterword.team import membership
        from afterword.team.consent import Share

        asked = Share(
            workspace=team, name=name, since=0, summaries=summaries, sessions=sessions, background=background
        )
        with self.at(None)._use(yes=yes) as call:
            return membership.share(call, asked, dry_run=dry_run)

    def unshare(self, *, yes: bool = False) -> None:
        from afterword.team import membership

        with self._use(yes=yes) as call:
            membership.unshare(call)

    def team_status(self) -> TeamStatus:
        from afterword.team import membership

        with self.at(None)._use() as call:
            return membership.status(call)

    def team_members(self, team: str = "") -> list[Member]:
        from afterword.team import exchange, membership

        with self._use() as call, exchange.connected(membership.team_named(call, team)) as client:
            return client.ask("members", Nothing(), list[Member])

    def sync_team(self) -> Synced:
        """Send what is new here, and take what is new there. Cut short, it goes on the next time."""
        from afterword.team import exchange

        with self.at(None)._rule() as call, residue.clearing(call.home):
            return exchange.sync(call)

    def search_team(self, query: str, k: int = 10) -> list[Said]:
        """Search the raw sessions that are on the hub. The query is sent to it."""
        from afterword.team import exchange

        with self._use() as call:
            return exchange.search(call, storable(query), k)

    def team_review(self) -> list[Reviewed]:
        """Each version of a rule or skill that this member may read, oldest first."""
        from afterword.team import exchange

        with self._use() as call:
            return exchange.versions(call)

    def approve_for_team(self, version: str, *, yes: bool = False) -> Synced:
        from afterword.team import exchange

        with self.at(None)._rule(yes=yes) as call, residue.clearing(call.home):
            return exchange.rule_on(call, version, "approve")

    def withdraw_from_team(self, version: str, *, yes: bool = False) -> Synced:
        """Every replica goes back to the version before it."""
        from afterword.team import exchange

        with self.at(None)._rule(yes=yes) as call, residue.clearing(call.home):
            return exchange.rule_on(call, version, "withdraw")
