import os
import subprocess
import sys

import pytest

from conftest import KEY
from tests.support.mock_provider import Responds

AWKWARD = "It's \"$(echo no)\" `echo no` $HOME \\n 你好\nJSON\n'''\u2028 " + "long " * 40


@pytest.mark.parametrize(("language", "interpreter"), [("curl", "sh"), ("python", sys.executable)])
def test_the_copied_code_makes_the_same_request(api, lab, run, mock, tmp_path, language, interpreter):
    stored = run(
        user_prompt="{text}", variables={"text": AWKWARD}, json_schema={"additionalProperties": False}
    ).json()
    code = api.get(lab + "runs/1/code/").json()[language]
    mock.default = Responds(200, {"choices": [{"message": {"content": "Copied."}}]})
    (script := tmp_path / "script").write_text(code)
    done = subprocess.run(
        [interpreter, script],
        env={"PATH": os.environ["PATH"], "PROVIDER_API_KEY": "mine"},
        capture_output=True,
        text=True,
    )
    assert "Copied." in done.stdout, done.stderr
    assert {**mock.received[1].body, "stream": True, "stream_options": {"include_usage": True}} == stored[
        "request"
    ]
    assert mock.received[1].headers["Authorization"] == "Bearer mine"
    assert KEY not in code
