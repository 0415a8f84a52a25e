"""A run as code that makes the same request. The key is read from the environment, never written out."""

import json
import pprint
import shlex
import textwrap

from django.utils.translation import gettext as _

from evalplatform.core.errors import Conflict
from promptlab.models import Run

KEY_VARIABLE = "PROVIDER_API_KEY"


def code_for(run: Run) -> dict[str, str]:
    if not run.base_url:
        raise Conflict(_("The scripted provider has no address that code could call."), code="no_address")
    body = {name: value for name, value in run.request.items() if name not in ("stream", "stream_options")}
    # A quoted here-document expands nothing, has no length limit, and no line of JSON can end it.
    curl = [
        f"curl --globoff {shlex.quote(run.base_url + '/chat/completions')}",
        *([f'-H "Authorization: Bearer ${KEY_VARIABLE}"'] if run.used_key else []),
        '-H "Content-Type: application/json"',
        f"--data-binary @- <<'JSON'\n{json.dumps(body, ensure_ascii=False, indent=2)}\nJSON\n",
    ]
    arguments = "".join(f"{name}={_literal(value, len(name) + 1)},\n" for name, value in body.items())
    key = f"os.environ[{KEY_VARIABLE!r}]" if run.used_key else "'unused'"
    python = [
        *(["import os", ""] if run.used_key else []),
        "from openai import OpenAI",
        "",
        f"client = OpenAI(base_url={run.base_url!r}, api_key={key})",
        f"response = client.chat.completions.create(\n{textwrap.indent(arguments, '    ')})",
        f"print(response.choices[0].message{'' if 'tools' in body else '.content'})\n",
    ]
    return {"curl": " \\\n  ".join(curl), "python": "\n".join(python)}


def _literal(value: object, indent: int) -> str:
    return pprint.pformat(value, width=96 - indent, sort_dicts=False).replace("\n", "\n" + " " * indent)
