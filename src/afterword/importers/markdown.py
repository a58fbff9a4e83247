"""Importing Markdown files, which are copied into the vault."""

from afterword.gate.documents import Document
from afterword.importers import foreign
from afterword.importers.request import ImportRequest
from afterword.vault import notes

_SLICE = 500


def run(request: ImportRequest) -> None:
    files = request.files(notes.SUFFIXES)
    for start in range(0, len(files), _SLICE):
        if documents := [Document(*each) for each in foreign.texts(request, files[start : start + _SLICE])]:
            request.copy_in(request.gate(), documents)
        request.progress("Importing", min(start + _SLICE, len(files)), len(files))
