"""Interpreting a parsed command line."""

from collections.abc import Callable, Sequence

from afterword.mount import bounds, find, grep, read_programs, write_programs
from afterword.mount.process import Failed, Outdated, OutOfTime, Output, Run
from afterword.mount.shell import Command, Script, Unsupported
from afterword.mount.tree import Folder

HINT = (
    "In ~/.afterword/memory, these work by themselves or joined by pipes: "
    "ls, cat, head, tail, wc, find, grep and rg; also echo with >, mv and rm. "
    "`cat ~/.afterword/memory/index.md` shows what is there."
)


def _cd(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    path = arguments[0] if arguments else ""
    if not isinstance(run.find_original(path), Folder):
        raise Failed(f"{path}: No such directory")
    run.cwd = run.absolute(path)
    return Output()


_PROGRAMS: dict[str, Callable[[Run, Sequence[str], str | None], Output]] = {
    "ls": read_programs.ls,
    "cat": read_programs.cat,
    "head": read_programs.head_or_tail,
    "tail": read_programs.head_or_tail,
    "wc": read_programs.wc,
    "find": find.find,
    "grep": grep.grep,
    "rg": grep.rg,
    "echo": write_programs.echo,
    "printf": write_programs.printf,
    "mv": write_programs.mv,
    "rm": write_programs.rm,
    "cd": _cd,
}


def _redirected(run: Run, command: Command, stdin: str | None) -> Output:
    """Run a command's program, and plan the write if its output is redirected."""
    arguments = [each for word in command.words[1:] for each in run.expand(word)]
    stdin = stdin if command.here_document is None else command.here_document
    result = _PROGRAMS[run.program](run, arguments, stdin)
    if not command.target:
        return result
    if command.target.text != "/dev/null" and not result.status:
        write_programs.write(run, command.target.text, result.output, appends=command.appends)
    return Output("", result.status)


def _command(run: Run, command: Command, stdin: str | None) -> Output:
    """Run one command, and add its failures to the run's errors."""
    run.program, run.complaints = command.words[0].text, []
    result = Output("", 2)
    try:
        result = _redirected(run, command, stdin)
    except Failed as failure:
        run.complain(str(failure))
    except (TimeoutError, RecursionError, MemoryError) as error:
        # This is reported first, and even with 2>/dev/null, or empty output would pass for no match.
        advice = error if isinstance(error, OutOfTime) else "Name fewer files, or a simpler pattern."
        run.errors.insert(0, f"{run.program}: this takes too long, and was stopped with no result. {advice}")
    if not command.is_quiet:
        run.errors += run.complaints
    return result


def interpret(script: Script, run: Run) -> Output:
    """Run a parsed command line.

    Raise `Unsupported` first if it has an unknown program or an outside path.
    """
    for word in (command.words[0].text for _, pipeline in script for command in pipeline):
        if word not in _PROGRAMS:
            raise Unsupported(f"{word[:40]!r} is not one of its programs")
    bounds.check(script, run)
    try:
        return _pipelines(script, run)
    except Outdated as path:
        run.changes.clear()
        run.errors.append(
            f"{run.program}: {path}: this line changes it and then uses it, so nothing was changed. "
            "Run the change as a command of its own."
        )
        return Output("", 2)


def _pipelines(script: Script, run: Run) -> Output:
    output, status = "", 0
    for operator, pipeline in script:
        if operator != ("&&" if status else "||"):
            piped = None
            for command in pipeline:
                piped, status = _command(run, command, piped)
            output += piped or ""
    return Output(output, status)


def cut_to(output: str, cap: int) -> str:
    """Return the output cut to whole lines that fit in `cap` bytes, with a note on how to get the rest."""
    if len(output) <= cap and len(output.encode()) <= cap:
        return output
    kept = output[:cap].encode()[: cap - 200].decode(errors="ignore")
    if "\n" not in kept:
        return f"{kept}\n[Cut within a line. For the rest, add: | tail -c +{len(kept.encode()) + 1}]\n"
    whole = kept[: kept.rindex("\n") + 1]
    shown, total = whole.count("\n"), output.count("\n")
    advice = f"Narrow it or, for the rest, add: | tail -n +{shown + 1}"
    return f"{whole}[Cut after {shown:,} of {total:,} lines. {advice}]\n"
