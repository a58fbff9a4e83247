"""Markdown files, copied into the vault."""

from afterword.gate.documents import Document, copy_in, plan
from afterword.importers.job import Job
from afterword.model import limits
from afterword.model.errors import BadInput, Problem
from afterword.vault import notes, reading

_SLICE = 500


def run(job: Job) -> None:
    files = job.files(notes.SUFFIXES)
    for start in range(0, len(files), _SLICE):
        documents = []
        for path in files[start : start + _SLICE]:
            try:
                documents.append(Document(path, reading.read_text(path, limits.MEMORY_BYTES)))
            except (BadInput, OSError) as error:
                job.report.skip(Problem.of(path, error))
        if job.dry_run:
            plan(job.gate(None), job.caller, documents, job.report)
        elif documents:
            copy_in(job.gate(None), job.caller, documents, job.report, job.batch)
        job.progress("Importing", min(start + _SLICE, len(files)), len(files))
