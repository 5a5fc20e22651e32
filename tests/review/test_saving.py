import pytest

import evals
from tests.support.provider import say


def test_a_credential_in_a_note_is_not_stored(here, provider, monkeypatch):
    key = "sk-7Fq2Lm9Xc4Vb8Nz1Rt6Yw3Ka"
    monkeypatch.setenv("SHOP_API_KEY", key)
    provider.script(say("5"))
    evals.run()
    with pytest.warns(match="SHOP_API_KEY"):
        row = evals.label("last", "t1", "fail", note=f"It leaked {key} \ud800")
    assert row["note"].startswith("It leaked ")
    assert key not in row["note"]
    assert here.column("labels", "note") == [row["note"]]
