"""Interpreting a parsed command line."""

import posixpath
from collections.abc import Callable, Sequence

from afterword.mount import bounds, grep, reading, writing
from afterword.mount.shell import Command, Script, Unsupported
from afterword.mount.tree import Failed, Folder, Outdated, Result, Run

HINT = (
    "In ~/.afterword/memory, these work by themselves or joined by pipes: ls, cat, head, tail, wc, find, "
    "grep and rg; "
    "also echo with >, mv and rm. `cat ~/.afterword/memory/index.md` shows what is there."
)


def _cd(run: Run, arguments: Sequence[str], given: str | None) -> Result:
    if not isinstance(run.as_it_was(path := arguments[0] if arguments else ""), Folder):
        raise Failed(f"{path}: No such directory")
    run.cwd = posixpath.normpath(posixpath.join(run.cwd, path))
    return Result()


_PROGRAMS: dict[str, Callable[[Run, Sequence[str], str | None], Result]] = {
    "ls": reading.ls,
    "cat": reading.cat,
    "head": reading.head_or_tail,
    "tail": reading.head_or_tail,
    "wc": reading.wc,
    "find": reading.find,
    "grep": grep.grep,
    "rg": grep.rg,
    "echo": writing.echo,
    "printf": writing.printf,
    "mv": writing.mv,
    "rm": writing.rm,
    "cd": _cd,
}


def _command(run: Run, command: Command, given: str | None) -> Result:
    run.program, complaints = command.words[0].text, len(run.errors)
    try:
        arguments = [each for word in command.words[1:] for each in run.expand(word)]
        result = _PROGRAMS[run.program](run, arguments, given if command.given is None else command.given)
        if command.target and command.target.text != "/dev/null" and not result.status:
            writing.write(run, command.target.text, result.output, appends=command.appends)
        result = result._replace(output="") if command.target else result
    except Failed as failure:
        run.complain(str(failure))
        result = Result("", 2)
    except (TimeoutError, RecursionError, MemoryError):
        run.complain("this takes too long. Name fewer files, or a simpler pattern.")
        return Result("", 2)
    if command.is_quiet:
        del run.errors[complaints:]
    return result


def interpret(script: Script, run: Run) -> Result:
    for word in (command.words[0].text for _, pipeline in script for command in pipeline):
        if word not in _PROGRAMS:
            raise Unsupported(f"{word[:40]!r} is not one of its programs")
    bounds.check(script, run)
    try:
        return _pipelines(script, run)
    except Outdated as path:
        run.changes.clear()
        run.complain(
            f"{path}: this line changes it and then uses it, so nothing was changed. "
            "Run the change as a command of its own."
        )
        return Result("", 2)


def _pipelines(script: Script, run: Run) -> Result:
    output, status = "", 0
    for operator, pipeline in script:
        if operator != ("&&" if status else "||"):
            given = None
            for command in pipeline:
                given, status = _command(run, command, given)
            output += given or ""
    return Result(output, status)


def within(output: str, cap: int) -> str:
    """Whole lines that fit in `cap` bytes, and how to get the rest."""
    if len(output) <= cap and len(output.encode()) <= cap:
        return output
    kept = output[:cap].encode()[: cap - 200].decode(errors="ignore")
    whole, total = kept[: kept.rfind("\n") + 1], output.count("\n")
    if not whole:
        return f"{kept}\n[Cut within a line. For the rest, add: | tail -c +{len(kept.encode()) + 1}]\n"
    shown = whole.count("\n")
    return (
        f"{whole}[Cut after {shown:,} of {total:,} lines. Narrow it or, for the rest, add: | tail -n "
        f"+{shown + 1}]\n"
    )
