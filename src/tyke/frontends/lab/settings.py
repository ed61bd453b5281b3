"""What a person has set on the Settings page: the model, its key and address, and local hosts."""

import re
from collections.abc import Mapping

from tyke.core.errors import UsageError
from tyke.core.json_store import JsonStore
from tyke.frontends.lab.deployment import Deployment
from tyke.models.address import base_url
from tyke.models.catalog import CLOUDS
from tyke.models.registry import split

KEYS = tuple(dict.fromkeys(cloud.key_name for cloud in CLOUDS.values()))
ADDRESSES = ("OLLAMA_HOST", *dict.fromkeys(cloud.url_name for cloud in CLOUDS.values()))


class LabSettings:
    def __init__(self, deployment: Deployment) -> None:
        self._kind, self._store = deployment.kind, JsonStore(deployment.private / "settings.json")
        # A visitor who could name an address would reach the host's network, with the host's keys.
        self.names = (
            "model",
            *KEYS,
            *(() if deployment.kind == "workshop" else (*ADDRESSES, "hosts")),
        )
        self.values: dict[str, str] = self._store.read()

    @property
    def variables(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if name.isupper()}

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(self.values.get("hosts", "").replace(",", " ").split())

    def checked(self, changes: Mapping[str, str]) -> dict[str, str]:
        """All the settings as they would be with `changes`, in which an empty value removes one."""
        changes = {name: value.strip() for name, value in changes.items()}
        for name, value in changes.items():
            if name not in self.names:
                raise UsageError(f"{name} cannot be set in this lab.")
            if value:
                self._check(name, value)
        return {name: value for name, value in (self.values | changes).items() if value}

    def write(self, values: dict[str, str]) -> None:
        self._store.write(values)
        self.values = values

    @property
    def problem(self) -> str:
        """A visitor who gave a key expects it to be used, and the host's model would not use it."""
        keys = [name for name in KEYS if name in self.values]
        if self._kind != "workshop" or not keys or "model" in self.values:
            return ""
        return (
            f"You gave your own {keys[0]}, but no model for it. Choose one in Settings, "
            "or remove the key to use the host's model."
        )

    def _check(self, name: str, value: str) -> None:
        if len(value) > 2000:
            raise UsageError(f"That is too long for {name}.")
        if name in ADDRESSES:
            base_url(value, name)
        if name in KEYS and not re.fullmatch("[!-~]+", value):
            raise UsageError(f"{name} holds characters that no key has. Copy it again.")
        provider = split(value, None, {})[0] if name == "model" else ""
        if provider and self._kind == "workshop" and provider not in CLOUDS:
            raise UsageError(
                "In a workshop, leave the model empty for the host's, or name an openai:, "
                "anthropic: or gemini: model and give your own key."
            )
        if provider == "local" and self._kind == "hosted":
            raise UsageError("The embedded model needs the local lab: run tyke lab.")
