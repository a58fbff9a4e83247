import pytest

from bench import continuity


@pytest.mark.parametrize("scenario", continuity.read("open"), ids=lambda scenario: scenario.skill)
@pytest.mark.heavy
def test_the_pack_carries_leaves_out_and_flags_what_it_must(scenario):
    """Runs the open scenarios with text search only, and one seed of noise.

    `./dev bench` adds vectors, another seed and the held-out scenarios in bench/scenarios/frozen.txt.
    """
    played = continuity.play(scenario, 1)
    assert [
        (wording, scenario.faults(text)) for system, wording, text in played if system == "afterword"
    ] == [(wording, []) for wording in scenario.wordings]
