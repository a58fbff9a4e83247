"""Settings: `config.toml` in the home, overridden by `AFTERWORD_<NAME>`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from afterword.core import limits
from afterword.core.errors import AfterwordError, BadInput, Problem

ON_OR_OFF = {"on": True, "yes": True, "true": True, "off": False, "no": False, "false": False}


Mode = Literal["replay", "replay-only", "live"]
CONTROL = "none"
"""The name of the variant that uses the shipped ranking weights unchanged."""


class Variant(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    weights: dict[str, Annotated[float, Meta(ge=-1000, le=1000)]] = {}
    """These are added to the shipped ranking weights."""
    idle: Annotated[float, Meta(ge=0, le=1)] = 1
    """How much an hour between sessions fades a memory's activation, where 1 is a full hour."""
    replaces: str = ""
    """The variant that becomes the primary again if this one is rolled back."""


class Settings(Struct, frozen=True, kw_only=True):
    home: str
    vault: str = ""
    project: str = ""
    embedder: str = "Xenova/all-MiniLM-L6-v2"
    embedder_pooling: Literal["", "mean", "cls", "lasttoken", "max"] = ""
    embedder_query_prefix: str = ""
    embedder_passage_prefix: str = ""
    conflict_model: str = "off"
    telemetry: Literal["off", "anonymous", "full"] = "anonymous"
    pack_items: Annotated[int, Meta(ge=0, le=50)] = 3
    pack_tokens: Annotated[int, Meta(ge=0)] = 600
    start_tokens: Annotated[int, Meta(ge=0)] = 1500
    notice: bool = True
    scripts_may_confirm: bool = True
    daemon: bool = True
    idle_minutes: Annotated[float, Meta(gt=0)] = 30
    observation_days: Annotated[float, Meta(gt=0)] = 7
    outcome_minutes: Annotated[float, Meta(gt=0)] = 60
    primary: str = CONTROL
    shadows: list[str] | None = None
    interleave: str = ""
    holdout: Annotated[float, Meta(ge=0, le=0.5)] = 0
    variants: dict[str, Variant] = {}
    model: str = ""
    model_url: str = ""
    model_key: str = ""
    model_tokens: Annotated[int, Meta(ge=0)] = 200_000
    model_seconds: Annotated[float, Meta(gt=0, le=3600)] = 120
    model_mode: Mode = "replay"
    skills_in: Literal["project", "home"] = "project"

    @property
    def has_model(self) -> bool:
        return self.model != "off" and bool(self.model or self.model_url)

    @property
    def config(self) -> Path:
        return Path(self.home, "config.toml")

    @property
    def state(self) -> Path:
        return Path(self.home, "state")

    @property
    def cache(self) -> Path:
        return Path(self.home, "cache")


_TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}
NAMES = tuple(name for name in _TYPES if name != "home")
OF_EMBEDDER = tuple(name for name in NAMES if name.startswith("embedder"))


def setting_name(key: str) -> str:
    return "_".join(key.lower().replace("-", " ").split())


def user_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or env.get("USERPROFILE") or Path.home())


def default_home(env: Mapping[str, str]) -> Path:
    return user_home(env) / ".afterword"


def load_settings(env: Mapping[str, str], home: str | Path | None = None) -> Settings:
    root = Path(home or env.get("AFTERWORD_HOME") or default_home(env)).expanduser().absolute()
    config = root / "config.toml"
    values = {}
    for key, value in read_toml(config).items():
        if (name := setting_name(key)) not in NAMES:
            raise AfterwordError(f"{config}: there is no setting {key!r}. Use one of: {', '.join(NAMES)}.")
        if name in values:
            raise AfterwordError(f"{config}: {name} is set twice. Remove one.")
        values[name] = _convert(name, value, f"{config}: {key}")
    for name in NAMES:
        if value := env.get(variable := f"AFTERWORD_{name.upper()}"):
            values[name] = _convert(name, value, variable)
    values["vault"] = str(root / Path(values.get("vault") or "vault").expanduser())
    return Settings(home=str(root), **values)


def _convert(name: str, value: object, where: str) -> Any:
    wanted = _TYPES[name]
    if value is False and name in ("embedder", "conflict_model", "model", "telemetry"):
        value = "off"
    if isinstance(value, str) and wanted == list[str] | None:
        value = value.replace(",", " ").split()
    if isinstance(value, str) and (wanted is not str or value.strip().lower() == "off"):
        value = value.strip().lower()
        value = ON_OR_OFF.get(value, value) if wanted is bool else value
    try:
        return msgspec.convert(value, wanted, strict=False)
    except msgspec.ValidationError as error:
        raise AfterwordError(f"{where} can't be {value!r} ({error}). Correct or remove it.") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Return the values in a TOML file, or an empty table if the file is missing."""
    if not path.exists():
        return {}
    from afterword.core.encodings import read_text
    from afterword.core.syntax import parse_toml

    try:
        text = read_text(path, limits.MEMORY_BYTES)
        with suppress(BadInput):
            return parse_toml(text)
        return parse_toml(text.replace("\xa0", " "))  # Text pasted from a web page has no-break spaces.
    except BadInput as error:
        raise AfterwordError(str(Problem.of(path, error))) from None
