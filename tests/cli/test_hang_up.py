import signal

import pytest

from tagforge.cli import main, verify


@pytest.mark.parametrize(("handler", "status"), [(signal.SIG_DFL, 129), (signal.SIG_IGN, 0)])
def test_a_hang_up_unwinds_unless_it_is_ignored(handler, status, monkeypatch):
    monkeypatch.setattr(verify, "run", lambda args: signal.raise_signal(signal.SIGHUP) or 0)
    before = signal.signal(signal.SIGHUP, handler)
    try:
        assert main(["verify", "."]) == status
    finally:
        assert signal.signal(signal.SIGHUP, before) == handler
