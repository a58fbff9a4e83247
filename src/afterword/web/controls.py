"""Pages for skills, goals, switches and experiments."""

from afterword.browse import overview
from afterword.core.errors import UsageError
from afterword.experiments import trials
from afterword.web.visits import Done, PageRequest, WebPage, told

_DEEDS = 100
_VERSIONS = 10


def _unknown(visit: PageRequest) -> UsageError:
    return UsageError(f"there is no action {visit['do'][:40]!r}. Reload the page.")


def skills(visit: PageRequest) -> WebPage:
    if not visit["name"]:
        return WebPage("skills", {"skills": visit.memory.skills()})
    skill = visit.memory.skill(visit["name"])
    latest = skill.versions[::-1][:_VERSIONS]
    diffs = {each.version: visit.memory.diff_skill(skill.name, new=each.version).diff for each in latest}
    return WebPage("skill", {"skill": skill, "diffs": diffs})


def change_skill(visit: PageRequest) -> Done:
    memory, name = visit.memory, visit["name"]
    match visit["do"]:
        case "approve":
            skill = memory.approve_skill(name, visit.count("version"))
        case "rollback":
            skill = memory.roll_back_skill(name)
        case "retire":
            skill = memory.retire_skill(name)
        case "install" | "uninstall":
            skill = memory.install_skill(name, installed=visit["do"] == "install")
        case _:
            raise _unknown(visit)
    return Done(" ".join((f"{skill.name} is {skill.status}.", *skill.warnings)), "skills", {"name": name})


def goals(visit: PageRequest) -> WebPage:
    memory, every = visit.memory, bool(visit["all"])
    return WebPage(
        "goals",
        {"goals": memory.goals(closed=every), "kpis": memory.kpis(), "rules": memory.rules(done=every)},
    )


def change_goal(visit: PageRequest) -> Done:
    memory, is_rule = visit.memory, visit["kind"] == "rule"
    if not visit["id"]:
        return Done(told(memory.remember(visit["text"], kind="rule" if is_rule else "goal")), "goals")
    update = memory.update_rule if is_rule else memory.update_goal
    return Done(told(update(visit["id"], status=visit["status"])), "goals")


def set_kpi(visit: PageRequest) -> Done:
    current, target = visit.number("current"), visit.number("target")
    receipt = visit.memory.set_kpi(visit["name"], current, target=target, unit=visit["unit"] or None)
    return Done(told(receipt), "goals")


def switches(visit: PageRequest) -> WebPage:
    return WebPage("auto", {"auto": visit.memory.auto(), "deeds": visit.memory.auto_log()[::-1][:_DEEDS]})


def switch(visit: PageRequest) -> Done:
    visit.memory.set_auto(visit["name"], on=bool(visit["on"]))
    return Done(f"{visit['name']} is {'on' if visit['on'] else 'off'}.", "auto", {"at": visit["name"]})


def experiments(visit: PageRequest) -> WebPage:
    memory = visit.memory
    return WebPage(
        "experiments",
        {
            "holdout": memory.holdout(),
            "report": memory.experiment_report(),
            "likeness": overview.likeness(visit.call),
            "variants": trials.in_play(visit.call),
        },
    )


def experiment(visit: PageRequest) -> Done:
    memory = visit.memory
    match visit["do"]:
        case "holdout":
            found = memory.holdout(visit.number("share") or 0)
            return Done(f"The holdout is {'running' if found.running else 'stopped'}.", "experiments")
        case "interleave":
            variants = memory.interleave(visit["variant"] or None)
        case "promote":
            variants = memory.promote_variant(visit["variant"])
        case _:
            raise _unknown(visit)
    mixed = f", interleaved with {variants.interleave}" if variants.interleave else ""
    return Done(f"The primary is {variants.primary}{mixed}.", "experiments")
