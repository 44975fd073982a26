from era_lab.native import cache


def test_a_process_that_outlives_an_upgrade_files_its_code_apart(monkeypatch):
    upgraded = cache.own_digest("core")
    monkeypatch.setattr(cache, "__version__", "0.0.1")
    assert cache.own_digest.__wrapped__("core") != upgraded
