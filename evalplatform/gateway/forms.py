from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldBooleanWidget

from evalplatform.gateway.actions import PROVIDER_FIELDS
from evalplatform.gateway.models import Provider, validate_api_key


class ProviderForm(forms.ModelForm):
    api_key = forms.CharField(
        label=_("API key"),
        required=False,
        validators=[validate_api_key],
        widget=UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
        help_text=_("Stored encrypted and never shown again. A local server may need none."),
    )
    remove_key = forms.BooleanField(
        label=_("Remove the stored key"), required=False, widget=UnfoldBooleanWidget
    )

    class Meta:
        model = Provider
        fields = PROVIDER_FIELDS

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.has_key:
            self.fields["api_key"].help_text = _("A key is stored. Leave this empty to keep it.")

    @property
    def new_key(self) -> str | None:
        return self.cleaned_data.get("api_key") or ("" if self.cleaned_data.get("remove_key") else None)

    def clean(self) -> dict[str, Any] | None:
        if self.new_key is not None:
            self.instance.set_key(self.new_key)
        return super().clean()

    def full_clean(self) -> None:
        super().full_clean()
        # The page never holds a key, so one that was typed is gone when the form comes back.
        if self.errors and "api_key" not in self.errors and self.data.get("api_key"):
            self.add_error("api_key", _("Enter the key again: it is never sent back to the browser."))
