"""Pages for skills, goals, switches and experiments."""

from afterword.browse import overview
from afterword.core.errors import UsageError
from afterword.experiments import trials
from afterword.web.pages import PageRequest, Redirect, WebPage, notice_for

_LOG_LINES_SHOWN = 100
_VERSIONS_SHOWN = 10


def _unknown_action(request: PageRequest) -> UsageError:
    return UsageError(f"there is no action {request['do'][:40]!r}. Reload the page.")


def skills(request: PageRequest) -> WebPage:
    if not request["name"]:
        return WebPage("skills", {"skills": request.memory.skills()})
    skill = request.memory.skill(request["name"])
    latest = skill.versions[::-1][:_VERSIONS_SHOWN]
    diffs = {each.version: request.memory.diff_skill(skill.name, new=each.version).diff for each in latest}
    return WebPage("skill", {"skill": skill, "diffs": diffs})


def change_skill(request: PageRequest) -> Redirect:
    memory, name = request.memory, request["name"]
    match request["do"]:
        case "approve":
            skill = memory.approve_skill(name, request.count("version"))
        case "rollback":
            skill = memory.roll_back_skill(name)
        case "retire":
            skill = memory.retire_skill(name)
        case "install" | "uninstall":
            skill = memory.install_skill(name, installed=request["do"] == "install")
        case _:
            raise _unknown_action(request)
    return Redirect(" ".join((f"{skill.name} is {skill.status}.", *skill.warnings)), "skills", {"name": name})


def goals(request: PageRequest) -> WebPage:
    memory, every = request.memory, bool(request["all"])
    values = {"goals": memory.goals(closed=every), "kpis": memory.kpis(), "rules": memory.rules(done=every)}
    return WebPage("goals", values)


def change_goal(request: PageRequest) -> Redirect:
    """Add a goal or a rule or, if the form has an id, change the status of one."""
    memory, kind = request.memory, "rule" if request["kind"] == "rule" else "goal"
    if not request["id"]:
        return Redirect(notice_for(memory.remember(request["text"], kind=kind)), "goals")
    update = memory.update_rule if kind == "rule" else memory.update_goal
    return Redirect(notice_for(update(request["id"], status=request["status"])), "goals")


def set_kpi(request: PageRequest) -> Redirect:
    current, target = request.number("current"), request.number("target")
    receipt = request.memory.set_kpi(request["name"], current, target=target, unit=request["unit"] or None)
    return Redirect(notice_for(receipt), "goals")


def switches(request: PageRequest) -> WebPage:
    memory = request.memory
    return WebPage("auto", {"auto": memory.auto(), "deeds": memory.auto_log()[::-1][:_LOG_LINES_SHOWN]})


def switch(request: PageRequest) -> Redirect:
    name, on = request["name"], bool(request["on"])
    request.memory.set_auto(name, on=on)
    return Redirect(f"{name} is {'on' if on else 'off'}.", "auto", {"at": name})


def experiments(request: PageRequest) -> WebPage:
    values = {
        "holdout": request.memory.holdout(),
        "report": request.memory.experiment_report(),
        "likeness": overview.likeness(request.call),
        "variants": trials.in_play(request.call),
    }
    return WebPage("experiments", values)


def experiment(request: PageRequest) -> Redirect:
    memory = request.memory
    match request["do"]:
        case "holdout":
            found = memory.holdout(request.number("share") or 0)
            return Redirect(f"The holdout is {'running' if found.running else 'stopped'}.", "experiments")
        case "interleave":
            variants = memory.interleave(request["variant"] or None)
        case "promote":
            variants = memory.promote_variant(request["variant"])
        case _:
            raise _unknown_action(request)
    mixed = f", interleaved with {variants.interleave}" if variants.interleave else ""
    return Redirect(f"The primary is {variants.primary}{mixed}.", "experiments")
