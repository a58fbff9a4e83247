"""Secrets that were stored before redaction could recognise them: saying where they are, and masking them."""

from collections import defaultdict
from collections.abc import Iterator

from afterword.admin import residue
from afterword.gate import masking
from afterword.gate.gate import Gate
from afterword.home.call import Call
from afterword.vault import sessions
from afterword.vault.objects import pack

_IDS_SHOWN = 5


def _gates(call: Call) -> list[Gate]:
    gates = [call.home.gate(project) for project in (None, *call.home.projects.all())]
    for gate in gates:
        gate.sync()
    return gates


def _places(gate: Gate, plan: masking.Plan) -> Iterator[str]:
    """Yield each memory and session in a plan. A memory is named by its id, as its title may be secret."""
    scope, old, events = gate.scope, defaultdict(list), defaultdict(list)
    for name, (id, masked) in plan.versions.items():
        old[id].append(id not in scope.heads or scope.heads[id].put.object not in (name, pack(masked)[0]))
    for id, are_old in sorted(old.items()):
        memory = f"the memory {id}" if id else "a memory"
        yield f"{'an old version of ' * all(are_old)}{memory} in {scope.folder}"
    for event in plan.events:
        events[scope.file(sessions.name_of(event.host, event.session))].append(event.id)
    for file, ids in sorted(events.items()):
        more = f" and {len(ids) - _IDS_SHOWN:,} more" * (len(ids) > _IDS_SHOWN)
        yield f"the session {file} ({', '.join(ids[:_IDS_SHOWN])}{more})"


def find(call: Call) -> Iterator[str]:
    """Yield a message for each memory and session that holds a secret."""
    gates = _gates(call)
    secrets = masking.Secrets(gate.scope for gate in gates)
    for gate in gates if secrets else ():
        for place in _places(gate, masking.plan(gate.scope, secrets)):
            yield f"{place} seems to hold a secret. Run `afterword doctor --mask`."


def mask(call: Call) -> list[str]:
    """Mask every stored secret, and return a message for each memory and session that held one."""
    call.caller.require_person("mask what is stored")
    gates, done = _gates(call), list[str]()
    secrets = masking.Secrets(gate.scope for gate in gates)
    with residue.clearing(call.home):
        for gate in gates if secrets else ():
            plan = masking.mask(gate, call.caller, secrets)
            done += (f"{place} held a secret. It is masked." for place in _places(gate, plan))
    return done
