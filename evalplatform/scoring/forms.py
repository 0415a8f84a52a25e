import re
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextareaWidget

from evalplatform.core.errors import Refusal
from evalplatform.core.validation import validated
from evalplatform.scoring.models import Rubric
from evalplatform.scoring.serializers import CriteriaSerializer

# Chinese input methods type full-width brackets and colons.
LINE = re.compile(r"(?P<name>[^:：]+?)(?:[(（]\s*(?P<weight>[\d.]+)\s*[)）])?\s?[:：](?P<description>.+)")


def criteria_text(rubric: Rubric) -> str:
    return "\n".join(
        f"{item.name} ({item.weight:g}): {' '.join(item.description.split())}" for item in rubric.items
    )


class RubricForm(forms.ModelForm):
    criteria = forms.CharField(
        label=_("Criteria"),
        max_length=30_000,
        widget=UnfoldAdminTextareaWidget,
        help_text=_("One on each line, as “name (weight): description”. The weight may be left out."),
    )

    class Meta:
        model = Rubric
        fields = ["name", "criteria", "guidance"]
        help_texts = {"name": _("An existing name makes that rubric's next version.")}

    def clean_criteria(self) -> list[dict[str, Any]]:
        criteria = []
        for number, line in enumerate(self.cleaned_data["criteria"].splitlines(), start=1):
            if match := LINE.fullmatch(line.strip()):
                criteria.append({name: text for name, text in match.groupdict().items() if text})
            elif line.strip():
                raise forms.ValidationError(
                    _("Line %(line)d needs a name, a colon and a description.") % {"line": number}
                )
        try:
            return validated(CriteriaSerializer, {"criteria": criteria})["criteria"]
        except Refusal as refusal:
            raise forms.ValidationError(refusal.extra["fields"]["criteria"]) from None
