import sys
import time

import pytest

from humaneval_steer import imports


def test_expected_modules_load_during_a_wait_and_a_broken_one_fails_where_it_is_needed(tmp_path, monkeypatch):
    (tmp_path / "wanted_later.py").write_text("VALUE = 3")
    (tmp_path / "broken_later.py").write_text("raise ValueError('broken')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(imports, "_expected", [])
    usual = sys.getswitchinterval()
    imports.expect("wanted_later", "broken_later")
    with imports.meanwhile():
        while imports._expected:
            time.sleep(0.001)
    assert sys.modules["wanted_later"].VALUE == 3
    assert sys.getswitchinterval() == usual
    with pytest.raises(ValueError, match="broken"):
        __import__("broken_later")


def test_a_package_is_hidden_only_inside_the_block_and_only_from_our_own_process(tmp_path, monkeypatch):
    for name in ("hidden_one", "hidden_two"):
        (tmp_path / f"{name}.py").write_text("VALUE = 3")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(imports, "owns_process", False)
    with imports.without("hidden_one"):
        assert __import__("hidden_one").VALUE == 3
    monkeypatch.setattr(imports, "owns_process", True)
    with imports.without("hidden_two"), pytest.raises(ModuleNotFoundError):
        __import__("hidden_two")
    assert __import__("hidden_two").VALUE == 3
