"""Markdown files, copied into the vault."""

from afterword.gate.documents import Document
from afterword.importers import foreign
from afterword.importers.request import ImportRequest
from afterword.vault import notes

_SLICE = 500


def run(job: ImportRequest) -> None:
    files = job.files(notes.SUFFIXES)
    for start in range(0, len(files), _SLICE):
        if documents := [Document(*each) for each in foreign.texts(job, files[start : start + _SLICE])]:
            job.copy_in(job.gate(None), documents)
        job.progress("Importing", min(start + _SLICE, len(files)), len(files))
