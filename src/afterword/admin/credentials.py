"""Keeping keys and tokens out of a backup, and telling the person which to enter again."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import parse_qsl, unquote, urlsplit

import tomlkit

from afterword.core import limits
from afterword.core.encodings import decode, encode_like
from afterword.core.errors import AfterwordError, BadInput
from afterword.core.settings import read_toml, setting_name
from afterword.gate.redaction import redact
from afterword.home.home import Home
from afterword.team import consent
from afterword.vault import notes
from afterword.vault.scope import FORGOTTEN
from afterword.wire import without_keys

_PRIVATE_TAG = re.compile(r"(</?private\b[^<>]{0,200}>)", re.I)
_KEY_NAME = re.compile("key|token|secret|sig|auth|pass|code", re.I)
_KEY_LIKE = re.compile(r"(?=.*\d)\S{8,}|\S{20,}")
"""What can be told from a word. A local server's key is often a mere word, such as "ollama"."""


class Sieve:
    """Takes the credentials out of what goes into one backup."""

    def __init__(self, home: Home, stored_texts: Collection[str]) -> None:
        """`stored_texts` are the memories' current versions, which the gate has redacted already."""
        self.left_out: list[str] = []
        """A sentence for each thing that was taken out."""
        self._stored_texts = stored_texts
        self._settings = read_toml(home.settings.config)
        written = {setting_name(key): str(value) for key, value in self._settings.items()}
        keys = [home.settings.model_key, written.get("model_key", "")]
        keys += [*_keys_in(home.settings.model_url), *_keys_in(written.get("model_url", ""))]
        with suppress(AfterwordError):  # `doctor` reports a damaged record
            for team in consent.load(home).teams.values():
                keys.append(team.token)
                address = without_keys(team.url)
                self.left_out.append(f"the token for {address}. Enter it with `afterword team join`.")
        spellings = (each for key in keys for each in (key, notes.slug(key)) if _KEY_LIKE.fullmatch(each))
        self._keys = [each.encode() for each in sorted(spellings, key=len, reverse=True)]
        """The keys in use, also as they are spelled in a file's name."""

    def settings(self) -> bytes:
        """Return `config.toml` without its keys, and without its comments, where old keys are often kept."""
        kept = {}
        for key, value in self._settings.items():
            if (name := setting_name(key)) == "model_key":
                if value:
                    self.left_out.append("the setting `model_key`. Enter it again in config.toml.")
                continue
            kept[key] = redact(without_keys(value)) if name == "model_url" else value
            if kept[key] != value:
                self.left_out.append("the key in the setting `model_url`. Enter it again in config.toml.")
        return self.masked(tomlkit.dumps(kept).encode())

    def masked(self, data: bytes) -> bytes:
        """Return the bytes with each key in use crossed out. The length stays, as a database needs."""
        for key in self._keys:
            data = data.replace(key, b"x" * len(key))
        return data

    def vault_file(self, path: PurePosixPath, data: bytes) -> bytes | None:
        """Return what a backup may hold of a file in the vault, or None if the file must be left out."""
        clean = self.masked(data)
        if path.parts[0] == ".afterword":
            # A changed object would be a damaged one. Its memory is restored from its masked file.
            return data if clean == data or path.parts[1] != "objects" else None
        is_hidden = any(part.startswith(".") and part != FORGOTTEN for part in path.parts)
        if path.suffix != ".jsonl" and not path.name.startswith(".project"):
            clean = self._redacted(clean, backstop=is_hidden or path.suffix in notes.SUFFIXES)
        if clean == data:
            return data
        if is_hidden:
            self.left_out.append(f"the vault's {path}, which holds a secret. Copy it by hand.")
            return None
        self.left_out.append(f"a secret in the vault's {path}. Enter it again there, if you need it.")
        return clean

    def _redacted(self, data: bytes, *, backstop: bool) -> bytes:
        """Redact a file that a person may have typed secrets into. Its `<private>` prose stays."""
        with suppress(BadInput):
            is_text = len(data) <= limits.MEMORY_BYTES
            if is_text and (text := decode(data)) not in self._stored_texts:
                pieces = _PRIVATE_TAG.split(text)
                pieces[::2] = [redact(piece, backstop=backstop) for piece in pieces[::2]]
                if (clean := "".join(pieces)) != text:
                    return encode_like(clean, data)
        return data


def _keys_in(url: str) -> list[str]:
    """Return the parts of a URL that may be keys: its password or else its user, and some of its query."""
    with suppress(ValueError):
        parts = urlsplit(url)
        secret = parts.password or parts.username or ""
        values = (value for name, value in parse_qsl(parts.query) if _KEY_NAME.search(name))
        return [secret, unquote(secret), *values]
    return []
