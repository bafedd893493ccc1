import json
import sys

import pytest

from seqedge import Runner
from seqedge.runtime.errors import MissingExtraError


def test_a_missing_extra_is_named_before_the_weights_are_looked_for(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "vit"}))
    monkeypatch.setitem(sys.modules, "PIL", None)
    monkeypatch.delitem(sys.modules, "seqedge.runtime.media.pictures", raising=False)
    with pytest.raises(MissingExtraError, match=r"\[image\]"):
        Runner(tmp_path)
