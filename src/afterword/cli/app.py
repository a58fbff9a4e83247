"""The table of commands, and the code that runs one and turns its errors into an exit status."""

import io
import os
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Literal

from cyclopts import App, CycloptsError, Group, Parameter

from afterword import __version__
from afterword.cli import SERVED
from afterword.cli.mistakes import explain
from afterword.cli.options import DEFAULTS, Failure, Options, print_json, say
from afterword.core.errors import AfterwordError, UsageError, describe

COMMANDS: dict[str, dict[str, str]] = {
    "Basics": {
        "demo": "demo:demo",
        "replay": "replay:replay",
        "setup": "setup:setup",
        "remember": "memories:remember",
        "search": "memories:search",
        "status": "status:status",
    },
    "Memories": {
        "recall": "memories:recall",
        "list": "memories:list_memories",
        "show": "memories:show",
        "edit": "memories:edit",
        "link": "memories:link",
    },
    "Hand over": {
        "checkpoint": "continuity:checkpoint",
        "resume": "continuity:resume",
        "tried": "continuity:tried",
        "why": "continuity:why",
        "rule": "continuity:rule",
        "goal": "continuity:goal",
        "kpi": "continuity:kpi",
    },
    "Correct": {
        "review": "corrections:review",
        "retract": "corrections:retract",
        "forget": "memories:forget",
        "reject": "corrections:reject",
        "erase": "corrections:erase",
        "lift": "corrections:lift",
    },
    "History": {
        "log": "history:log",
        "undo": "history:undo",
        "branch": "history:branch",
        "tag": "history:tag",
        "diff": "history:diff",
        "merge": "history:merge",
        "compact": "history:compact",
        "gc": "history:gc",
    },
    "Bring in and arrange": {
        "import": "imports:importers",
        "index": "index:index",
        "project": "projects:project",
        "kinds": "corrections:kinds",
        "export": "history:export",
        "backup": "history:backup",
        "restore": "history:restore",
    },
    "Learn": {
        "playbook": "playbook:playbook",
        "learn": "learn:learn",
        "skill": "skills:skill",
    },
    "Browse": {
        "ui": "ui:ui",
        "fs": "fs:fs",
        "query": "queries:query",
        "notebook": "queries:notebook",
        "graph": "code:graph",
        "docs": "code:docs",
    },
    "Share": {
        "sync": "sync:sync",
        "team": "team:team",
        "hub": "hub:hub",
    },
    "Measure": {
        "usage": "measurements:usage",
        "observations": "measurements:observations",
        "experiment": "experiments:experiment",
        "eval": "measurements:evaluate",
    },
    "Keep it running": {
        "auto": "auto:auto",
        "pause": "status:pause",
        "doctor": "status:doctor",
        "daemon": "status:daemon",
        "mcp": "status:mcp",
        "completion": "app:completion",
    },
}
"""Each command's `module:attribute` in this package, by its heading in the help and its name."""

_COMMON_FLAGS = ("--json", "--yes", "--project")


def build(wanted: str = "") -> App:
    """Return the parser. If `wanted` names a command, only that one is loaded.

    Loading every command takes a fifth of a second.
    """
    app = App(
        name="afterword",
        help="Long-term memory for coding agents.",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
    )
    is_known = any(wanted in commands for commands in COMMANDS.values())
    for order, (title, commands) in enumerate(COMMANDS.items()):
        group = Group(title, sort_key=order)
        for position, (name, place) in enumerate(commands.items()):
            if name != wanted and is_known:
                continue
            module, attribute = place.split(":")
            command = getattr(import_module(f"afterword.cli.{module}"), attribute)
            if isinstance(command, App):
                command.group, command.sort_key = group, position
                app.command(command, name=name)
            else:
                app.command(command, name=name, group=group, sort_key=position)
    app["--help"].group = app["--version"].group = Group("Help", sort_key=len(COMMANDS))
    return app


_served_parser = cache(build)
"""The daemon runs these commands again and again."""


def help_page(groups: Mapping[str, Iterable[str]]) -> str:
    """Return a page that lists these commands under their titles, each with the start of its own help."""
    app = build()
    lines = ["Usage: afterword COMMAND", "", app.help]
    for title, names in groups.items():
        lines += ["", f"{title}:"]
        for name in names:
            summary = " ".join(app[name].help.strip().split("\n\n")[0].split())
            lines += textwrap.wrap(summary, 80, initial_indent=f"  {name:<14}", subsequent_indent=" " * 16)
    lines += ["", f"Every command takes {', '.join(_COMMON_FLAGS)} and --help."]
    return "\n".join([*lines, "`afterword --version` prints the version."])


def completion(
    shell: Literal["bash", "zsh", "fish", "powershell"], /, *, options: Options = DEFAULTS
) -> None:
    """Print a script that completes commands and flags in your shell.

    Save it once, as in `afterword completion bash > ~/.afterword.bash`, and source that file from your
    shell's start-up file.
    """
    script = build().generate_completion(shell=shell)
    options.show({"script": script}, [script])


def _command_first(arguments: list[str]) -> list[str]:
    """Move leading common flags behind the command, so that `afterword --project shop search …` works."""
    flags = 0
    while flags < len(arguments) and arguments[flags].partition("=")[0] in _COMMON_FLAGS:
        flags += 2 if arguments[flags] == "--project" else 1
    end = arguments.index("--") if "--" in arguments[flags:] else len(arguments)
    return arguments[flags:end] + arguments[:flags] + arguments[end:]


def _separate_fs_command(arguments: list[str]) -> list[str]:
    """Put the words after `fs` behind `--`, so that in `afterword fs grep -h x` the `-h` goes to grep."""
    if arguments[:1] != ["fs"] or arguments[1:] in (["--help"], ["-h"]):
        return arguments
    ours, rest = ["fs"], iter(arguments[1:])
    words: list[str] = []
    for each in rest:
        if each.partition("=")[0] in _COMMON_FLAGS:
            ours += [each, *islice(rest, each == "--project")]
        elif words or each != "--":
            words.append(each)
    return [*ours, "--", *words]


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's, and return its exit status."""
    arguments = _separate_fs_command(_command_first(list(sys.argv[1:] if arguments is None else arguments)))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    app = _served_parser(arguments[0]) if arguments and arguments[0] in SERVED else build(*arguments[:1])
    try:
        if set(arguments) - set(_COMMON_FLAGS) in ({"--all", "--help"}, {"--all", "-h"}):
            say(help_page(COMMANDS))
        else:
            app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except Failure:
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except CycloptsError as error:
        return _fail(explain(error, app, arguments), 2, arguments)
    except (AfterwordError, OSError) as error:
        return _fail(describe(error), 2 if isinstance(error, UsageError) else 1, arguments)
    return 0


def _fail(message: str, status: int, arguments: list[str]) -> int:
    say(f"error: {message}", file=sys.stderr)
    if "--json" in arguments:
        print_json({"error": message})
    return status
