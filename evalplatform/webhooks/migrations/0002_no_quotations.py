"""Takes cases' titles out of stored messages, which may still be queued or be sent again.

One that has not been delivered loses its reason too, which was never checked for quotations.
The release's own record keeps that.
"""

import re
from typing import Any

from django.db import migrations

# A line named a case in English or in Chinese, and then gave its title.
CASE_LINE = re.compile(r"(Case \d+ \(.*?\)): (.*)|(用例 #\d+（.*?）)：(.*)", re.S)
REASON_LINE = re.compile(r"Reason: |理由：")
SHORTEST_ECHO = 4


def remove_quotations(apps: Any, schema_editor: Any) -> None:
    deliveries = apps.get_model("webhooks", "Delivery").objects.exclude(event="budget.warning")
    for delivery in deliveries.iterator():
        payload = delivery.payload
        keeps_reason = delivery.status == "done"
        removed = []
        lines = []
        for line in payload["lines"]:
            if match := CASE_LINE.fullmatch(line):
                lines.append(match[1] or match[3])
                removed.append(match[2] or match[4] or "")
            elif keeps_reason or not REASON_LINE.match(line):
                lines.append(line)
        payload["lines"] = lines

        data = payload["data"]
        for case in data.get("cases", []):
            removed.append(case.pop("title", ""))
        if data.get("reason") and not keeps_reason:
            removed.append(data["reason"])
            data["reason"] = None

        # A receiver's answer may repeat what it was sent.
        for attempt in delivery.attempts:
            for text in removed:
                if len(text) >= SHORTEST_ECHO:
                    attempt["answer"] = attempt["answer"].replace(text, "…")
        delivery.save(update_fields=["payload", "attempts"])


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0001_initial")]

    operations = [migrations.RunPython(remove_quotations, migrations.RunPython.noop)]
