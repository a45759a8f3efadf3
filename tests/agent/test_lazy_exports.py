import sys
from importlib import import_module

import pytest

from handrail.agent.models.client import lazy_exports
from tests.support.files import write


def test_a_package_of_exports_loads_only_what_is_used_and_any_other_runs(tmp_path, monkeypatch):
    files = {
        "vendor/__init__.py": "from .used import A as B\nfrom .unused import C",
        "vendor/used.py": "A = 1",
        "vendor/unused.py": "raise SystemExit",
        "vendor/more/__init__.py": "D = 2",
    }
    write(tmp_path, files)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(lazy_exports, "_GENERATED", ("vendor",))
    lazy_exports.defer_vendors_modules()
    vendor = import_module("vendor")
    assert (vendor.B, vendor.more.D, vendor.__all__) == (1, 2, ["B", "C"])
    assert "vendor.unused" not in sys.modules
    with pytest.raises(AttributeError, match="'vendor' has no attribute 'A'"):
        _ = vendor.A
