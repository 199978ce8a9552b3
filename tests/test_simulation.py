import pytest

from tests.rig.simulation import CLIENTS, RUNS_A_SERVER, simulate


@pytest.mark.parametrize("first", range(0, len(CLIENTS) * RUNS_A_SERVER, RUNS_A_SERVER))
async def test_no_request_is_refused_no_call_runs_twice_and_the_text_is_exact(first, tmp_path):
    counts = await simulate(range(first, first + RUNS_A_SERVER), tmp_path.resolve())
    assert counts["runs"] == RUNS_A_SERVER
    assert min(counts["keys"], counts["edits"], counts["API faults"]) > 0
