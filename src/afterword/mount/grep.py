"""The mount's `grep` and `rg` programs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from afterword.mount import globs, patterns
from afterword.mount.arguments import Flags, last_of, number, options, values_of
from afterword.mount.patterns import Pattern, Syntax
from afterword.mount.process import Failed, OutOfTime, Output, Run
from afterword.mount.tree import File, Folder, joined, lines_of

_SHARED_FLAGS = {
    "regexp=": "e",
    "fixed-strings": "F",
    "ignore-case": "i",
    "invert-match": "v",
    "word-regexp": "w",
    "line-regexp": "x",
    "count": "c",
    "files-with-matches": "l",
    "line-number": "n",
    "with-filename": "H",
    "only-matching": "o",
    "quiet": "q",
    "max-count=": "m",
    "after-context=": "A",
    "before-context=": "B",
    "context=": "C",
    "text": "a",
    "color=": "",
    "files-without-match": "L",
    "no-filename": "h",
}
_GREP = _SHARED_FLAGS | {
    "extended-regexp": "E",
    "basic-regexp": "G",
    "perl-regexp": "P",
    "recursive": "r",
    "no-messages": "s",
    **dict.fromkeys(("include=", "exclude=", "exclude-dir=", "binary-files=", "line-buffered"), ""),
}
_RG = _SHARED_FLAGS | {
    "smart-case": "S",
    "case-sensitive": "s",
    "no-line-number": "N",
    "glob=": "g",
    "type=": "t",
    "pcre2": "P",
    **dict.fromkeys(("files", "hidden", "no-ignore", "no-heading", "no-messages", "sort="), ""),
}
_SYNTAXES: dict[str, Syntax] = {"E": "extended", "G": "basic", "F": "fixed", "P": "perl"}
_VALUED = re.compile(r"-[A-Za-z]*[emABCgt]|--regexp")
_CONTEXT = re.compile(r"-((?:(?![emABCgt])[A-Za-z])*)(\d+)([A-Za-z]*)")
_NO_WORD = (
    "A pattern with no plain word of three letters or more, or with -v, has to read every session. "
    "Add such a word, name fewer files, or ask search/WORDS. "
    "`afterword fs COMMAND` has more time than a hook."
)


@dataclass(frozen=True, slots=True)
class _Search:
    """One run of grep or rg, with its pattern and flags."""

    run: Run
    pattern: Pattern
    flags: dict[str, str]
    most: int | None
    """The most lines to select in one file, from -m."""
    context: tuple[int, int] | None
    """How many lines to show before and after each selected line."""
    listing: str
    """"l" or "L" if only the names of files are to be shown, and otherwise empty."""
    shows_names: bool

    @property
    def can_skip(self) -> bool:
        """Whether text that has none of the pattern's words can be skipped without matching it."""
        return bool(self.pattern.words) and "v" not in self.flags

    def could_be_in(self, text: str | bytes) -> bool:
        """Return False if a quick look for the pattern's words shows that the text has no match."""
        if not self.can_skip:
            return True
        text = text.lower() if "i" in self.flags else text
        if isinstance(text, bytes):
            return any(word.encode() in text for word in self.pattern.words)
        return any(word in text for word in self.pattern.words)

    def lines(self, file: File) -> list[str]:
        """Return a file's lines, or an empty list if no line can match."""
        self.run.time_left()
        if file.stored and self.can_skip and not self.could_be_in(file.stored()):
            return []
        text = self.run.read(file)
        return lines_of(text) if self.could_be_in(text) else []

    def selected(self, lines: Sequence[str]) -> list[int]:
        """Return the positions of the lines that the search selects."""
        found: list[int] = []
        search, is_inverted = self.pattern.compiled.search, "v" in self.flags
        for place, line in enumerate(lines):
            if len(found) == self.most:
                break
            matches = self.could_be_in(line) and search(line, timeout=self.run.time_left())
            if bool(matches) != is_inverted:
                found.append(place)
        return found

    def report(self, path: str, lines: Sequence[str], chosen: list[int]) -> Iterator[str]:
        """Yield the lines of output for one file."""
        if self.listing:
            if bool(chosen) == (self.listing == "l"):
                yield path
        elif "c" not in self.flags:
            yield from self._shown(path, lines, chosen)
        elif chosen or "sparse" not in self.flags:
            yield f"{path}:{len(chosen)}" if self.shows_names else str(len(chosen))

    def _shown(self, path: str, lines: Sequence[str], chosen: list[int]) -> Iterator[str]:
        """Yield the selected lines and their context. With context, a separator precedes each group."""
        before, after = self.context or (0, 0)
        selected, end = set(chosen), -1
        for middle in chosen:
            start = max(middle - before, end, 0)
            if self.context and start > end:
                yield "--"
            end = min(middle + after + 1, len(lines))
            for place in range(start, end):
                yield from self._line(path, place, lines[place], is_selected=place in selected)

    def _line(self, path: str, place: int, line: str, *, is_selected: bool) -> Iterator[str]:
        mark = ":" if is_selected else "-"
        head = f"{path}{mark}" if self.shows_names else ""
        if "n" in self.flags:
            head += f"{place + 1}{mark}"
        if "o" not in self.flags:
            yield head + line
        elif is_selected != ("v" in self.flags):
            matches = self.pattern.compiled.finditer(line, timeout=self.run.time_left())
            yield from (head + each[0] for each in matches if each[0])

    def through(self, files: Iterable[tuple[str, File]]) -> tuple[str, bool]:
        """Search these files, and return the output and whether any line was selected."""
        output: list[str] = []
        any_found = False
        try:
            for path, file in files:
                lines = self.lines(file)
                chosen = self.selected(lines)
                any_found |= bool(chosen)
                output += self.report(path, lines, chosen)
        except TimeoutError:
            if self.can_skip:
                raise
            raise OutOfTime(_NO_WORD) from None
        if self.context and not self.listing and "c" not in self.flags:
            del output[:1]  # the first separator
        return joined(output), any_found


def _normalised(arguments: Sequence[str]) -> Iterator[str]:
    """Rewrite the flags that getopt can't read.

    `-3` becomes `-C3`, `-n3` becomes `-n -C3`, and a bare `--color` is given a value.
    """
    end = arguments.index("--") if "--" in arguments else len(arguments)
    for place, each in enumerate(arguments):
        is_flag = place < end and not (place and _VALUED.fullmatch(arguments[place - 1]))
        if is_flag and (found := _CONTEXT.fullmatch(each)):
            yield from (f"-{letters}" for letters in (found[1], f"C{found[2]}", found[3]) if letters)
        else:
            yield "--color=never" if is_flag and each in ("--color", "--colour") else each


def _files(
    run: Run, flags: Flags, paths: Sequence[str], stdin: str | None = None
) -> Iterator[tuple[str, File]]:
    wanted, unwanted, unwanted_folders = (
        values_of(flags, name) for name in ("include", "exclude", "exclude-dir")
    )

    def enters(folder: str, depth: int) -> bool:
        return not depth or not globs.fits_end(folder, unwanted_folders)

    def is_wanted(path: str) -> bool:
        return (not wanted or globs.fits_end(path, wanted)) and not globs.fits_end(path, unwanted)

    for path, top in run.find_each(paths or ["."], stdin):
        if isinstance(top, Folder) and "r" not in dict(flags):
            run.complain(f"{path}: Is a directory")
            continue
        for found, node, _ in run.walk(path, top, enters):
            if isinstance(node, File) and is_wanted(found):
                yield found if paths else found.removeprefix("./"), node


def _prepare(run: Run, flags: Flags, texts: Sequence[str], syntax: Syntax, *, of_many: bool) -> _Search:
    named = dict(flags)
    syntax = _SYNTAXES.get(last_of(flags, _SYNTAXES), syntax)
    whole = "line" if "x" in named else "word" if "w" in named else ""
    before, after = (named.get(side, named.get("C", "0")) for side in "BA")
    naming = last_of(flags, ("H", "h"))
    return _Search(
        run,
        patterns.compile(texts, syntax, ignore_case="i" in named, whole=whole),
        named,
        most=number(named["m"]) if "m" in named else None,
        context=(number(before), number(after)) if named.keys() & {"A", "B", "C"} else None,
        listing=last_of(flags, ("l", "L")),
        shows_names=naming == "H" if naming else of_many,
    )


def _search(run: Run, flags: Flags, operands: list[str], stdin: str | None, syntax: Syntax) -> Output:
    named, texts, paths = dict(flags), values_of(flags, "e"), operands
    if not texts:
        if not operands:
            raise Failed("a pattern is missing")
        texts, paths = operands[:1], operands[1:]
    is_piped = paths == ["-"] or (not paths and (stdin is not None or "r" not in named))
    walks = "r" in named and not is_piped
    of_many = len(paths) > 1 or (walks and isinstance(run.find(paths[0] if paths else "."), Folder))
    search = _prepare(run, flags, texts, syntax, of_many=of_many)
    piped = [("(standard input)", File(lambda: stdin or ""))]
    files = piped if is_piped else _files(run, flags, paths, stdin or "")
    output, any_found = search.through(files)
    has_failed = bool(run.complaints)
    if "s" in named:
        run.complaints.clear()
    if not (any_found or is_piped or has_failed or named.keys() & {"q", "v", "L"}):
        run.missed = " ".join(re.findall(r"(?<!\\)\w{2,}", " ".join(texts).replace("\\b", " ")))
    if "q" in named and any_found:
        return Output()
    return Output("" if "q" in named else output, 2 if has_failed else int(not any_found))


def grep(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    flags, operands = options(list(_normalised(arguments)), "e:EFGPivwxclLnhHoqsm:A:B:C:rRaI", _GREP)
    flags = [("r" if flag == "R" else flag, value) for flag, value in flags]
    return _search(run, flags, operands, stdin, "basic")


def _as_grep_flags(flags: Flags, pattern: str) -> Iterator[tuple[str, str]]:
    """Translate rg's flags into grep's. The added flag `sparse` leaves out a count of 0."""
    yield from (("r", ""), ("sparse", ""))
    case = last_of(flags, ("i", "s", "S"))
    if case == "i" or (case == "S" and not re.search(r"(?<!\\)[A-Z]", pattern)):
        yield "i", ""
    if last_of(flags, ("n", "N")) == "n":
        yield "n", ""
    for flag, value in flags:
        if flag == "g" and value.startswith("!"):
            yield "exclude", value[1:]
            yield "exclude-dir", value[1:].removesuffix("/**").rstrip("/")
        elif flag == "g":
            yield "include", value
        elif flag == "t":
            yield "include", f"*.{value.replace('markdown', 'md')}"
        elif flag not in ("i", "s", "n"):
            yield "h" if flag == "I" else flag, value


def rg(run: Run, arguments: Sequence[str], stdin: str | None) -> Output:
    """Search as rg does when its output is not a terminal."""
    own, operands = options(list(_normalised(arguments)), "e:FPisSvwxclnNHIoqm:A:B:C:g:t:au", _RG)
    flags = list(_as_grep_flags(own, " ".join(values_of(own, "e") or operands[:1])))
    if "files" in dict(own):
        return Output(joined(path for path, _ in _files(run, flags, operands)))
    return _search(run, flags, operands, stdin, "perl")
