"""`Memory`'s methods for keeping one person's machines in step."""

import os

from afterword.admin import residue
from afterword.api.handle import Handle, PathName
from afterword.core.sync import SyncReport


class SyncMethods(Handle):
    def sync(
        self,
        destination: PathName | None = None,
        *,
        key: str = "",
        encrypt: bool = False,
        background: bool | None = None,
        resend: bool = False,
        dry_run: bool = False,
        yes: bool = False,
    ) -> SyncReport:
        """Exchange memories, sessions and rulings with a folder or `HOST:PATH`, and return what moved.

        With no `destination`, it syncs with every one that is known. The first use of one, and any change to
        the choices, takes a person. `encrypt` makes a key and returns it. With no key, the files are plain.
        """
        from afterword.sync import requests

        place = None if destination is None else os.fspath(destination)
        with self.at(None)._use_syncing_skills(yes=yes) as call, residue.clearing(call.home):
            return requests.sync(call, requests.SyncRequest(place, key, encrypt, background, resend, dry_run))

    def stop_sync(self, destination: PathName | None = None, *, yes: bool = False) -> list[str]:
        """Forget a destination and its key, or every one, and return their names. Their files stay."""
        from afterword.sync import requests

        with self._use(yes=yes) as call:
            return requests.stop(call, None if destination is None else os.fspath(destination))
