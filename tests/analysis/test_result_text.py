import era_lab


def test_a_single_run_is_described_by_its_error_and_not_by_a_rate():
    result = era_lab.run("sine", "lm", runs=1, max_epochs=2, goal=0)
    assert f"error {result.errors[0]:.3g} after" in repr(result)
    assert "(epochs)" in repr(result)
    assert "succeeded" not in repr(result)
