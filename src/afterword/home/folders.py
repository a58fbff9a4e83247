"""What a person should be told about the folder that they work in."""

from afterword.home.call import Call
from afterword.vault.checkout import is_home


def advice_to_join(call: Call) -> list[str]:
    """Return a warning if the folder is in no repository, and a folder above it has a project of its own.

    Nothing says whether the two belong together, as `thesis/figures` does and `Documents/taxes` does not, so
    they are never joined unasked.
    """
    checkout = call.checkout
    if call.named or checkout.git or checkout.named:
        return []
    owners = {folder: project for project in call.home.projects.all() for folder in project.identity.folders}
    for folder in checkout.root.parents:
        if is_home(folder):
            break
        if above := owners.get(str(folder)):
            if above == owners.get(checkout.folder):
                break
            return [
                f"this folder does not share the memory of {above.name}, the project of {folder}. "
                f"To join it, run `afterword project use {above.name}` here."
            ]
    return []
