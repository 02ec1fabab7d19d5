from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test
from support.machine import Convergence


def test_curated_and_quarantine_equal_the_model_after_any_steps():
    quick = settings(max_examples=4, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(Convergence, settings=quick)
