"""Settings from flags, the environment, the workspace's .env and config.toml, in that order."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tyke.core import paths
from tyke.core.encoding import decode_text
from tyke.core.errors import UsageError, suggest
from tyke.core.events import Ask
from tyke.core.model import THINK
from tyke.models.address import base_url
from tyke.models.registry import Endpoint
from tyke.models.toolcalling import strategies
from tyke.net.loopback import is_loopback
from tyke.safety.policy import MODES

KEYS = (
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "PERPLEXITY_API_KEY",
    "GOOGLE_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OLLAMA_API_KEY",
)
URLS = ("OLLAMA_HOST", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GEMINI_BASE_URL", "SEARXNG_URL")
OTHERS = ("TYKE_MODEL", "OLLAMA_MODEL", "OLLAMA_CONTEXT_LENGTH", "ANTHROPIC_VERSION", "LOG_LEVEL")
VARIABLES = (*OTHERS, *URLS, *KEYS)

CONFIG: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("model", "base_url", "api_key", "mode", "tool_mode"), (str,)),
    **dict.fromkeys(("think", "llama_server"), (str,)),
    **dict.fromkeys(("allow_net", "small"), (bool,)),
    **dict.fromkeys(("endpoints", "options", "permissions"), (dict,)),
    **{name.lower(): (str, int) for name in VARIABLES},
    "fallback": (str, list),
    "allow_read": (list,),
    "max_turns": (int,),
    "window": (int,),
    "temperature": (float, int),
}
CHOICES = {"mode": MODES, "tool_mode": strategies.MODES, "think": THINK}
OWN_ENDPOINT = "config"  # the provider name of config.toml's own base_url


class Settings:
    def __init__(
        self, root: Path, flags: Mapping[str, str] | None = None, ask: Ask | None = None
    ) -> None:
        self.ask = ask
        self.warnings: list[str] = []
        self.config_path, self.dotenv_path = paths.config_dir() / "config.toml", root / ".env"
        self.config = self._read_config()
        self.endpoints = self._endpoints()
        self.key_names = (*KEYS, *(e.key_name for e in self.endpoints.values() if e.key_name))
        self._layers: dict[str, Mapping[str, str]] = {
            "a flag": flags or {},
            "the environment": os.environ,
            ".env": self._read_dotenv(),
            "config.toml": {key.upper(): str(value) for key, value in self.config.items()},
        }

    def source(self, name: str) -> str | None:
        """Where a variable gets its value. An empty value counts as none."""
        return next((where for where, layer in self._layers.items() if layer.get(name)), None)

    def peek(self, name: str) -> str | None:
        """A variable's value, to show it. Whoever will act on it calls `get`."""
        where = self.source(name)
        return self._layers[where][name].strip() if where else None

    def get(self, name: str) -> str | None:
        value = self.peek(name)
        from_project = value and name in URLS and self.source(name) == ".env"
        if value and from_project and not is_loopback(base_url(value, name)):
            from tyke.safety.trust import confirm

            fix = f"set {name} in the environment"
            confirm(self.dotenv_path, f"send prompts to its {name}", value, self.ask, fix)
        return value

    def provider_keys(self) -> list[tuple[str, str]]:
        """The name and value of every key in sight, overridden ones too, for redacting."""
        layers = self._layers.values()
        found = [(name, layer.get(name, "").strip()) for layer in layers for name in self.key_names]
        return [*found, ("api_key", self.config.get("api_key", ""))]

    def configured(self, key: str) -> tuple[str, ...]:
        """The `model` or `fallback` of config.toml. With a base_url they go there as typed."""
        value = self.config.get(key) or []
        prefix = f"{OWN_ENDPOINT}:" if self.config.get("base_url") else ""
        names = value.split(",") if isinstance(value, str) else value
        return tuple(prefix + str(name).strip() for name in names if name)

    def _read_config(self) -> dict[str, Any]:
        if not self.config_path.is_file():
            return {}
        import tomllib

        try:
            table = tomllib.loads(decode_text(self.config_path.read_bytes()))
        except (ValueError, OSError) as error:
            raise UsageError(f"{self.config_path} cannot be read: {error}.") from error
        config = {key.lower().replace("-", "_"): value for key, value in table.items()}
        for key, value in config.items():
            if key not in CONFIG:
                self.warnings.append(
                    f"{self.config_path}: unknown key {key}.{suggest(key, CONFIG)}"
                )
            elif type(value) not in CONFIG[key]:
                kind = CONFIG[key][0].__name__
                raise UsageError(f"{self.config_path}: {key} must be of type {kind}.")
            elif key in CHOICES and value not in CHOICES[key]:
                choices = ", ".join(CHOICES[key])
                raise UsageError(f"{self.config_path}: {key} must be one of {choices}.")
        for key, least in {"max_turns": 1, "window": 1, "temperature": 0}.items():
            if not config.get(key, least) >= least:
                bound = "above 0" if least else "0 or more"
                raise UsageError(f"{self.config_path}: {key} must be {bound}.")
        if config.get("api_key") and not config.get("base_url"):
            self.warnings.append(f"{self.config_path}: api_key is not used without a base_url.")
        return config

    def _endpoints(self) -> dict[str, Endpoint]:
        endpoints = {}
        for name, entry in self.config.get("endpoints", {}).items():
            entry = entry if isinstance(entry, dict) else {"base_url": entry}
            if "base_url" not in entry or entry.keys() - {"base_url", "api_key_env"}:
                raise UsageError(
                    f"{self.config_path}: write the endpoint as "
                    f'{name} = {{ base_url = "https://…", api_key_env = "NAME_OF_VARIABLE" }}.'
                )
            endpoints[name] = Endpoint(str(entry["base_url"]), entry.get("api_key_env"))
        if url := self.config.get("base_url"):
            endpoints[OWN_ENDPOINT] = Endpoint(url, key=self.config.get("api_key"))
        return endpoints

    def _read_dotenv(self) -> dict[str, str]:
        """Known keys only: the file is mostly the project's own."""
        if not self.dotenv_path.is_file():  # a folder of that name is a virtual environment
            return {}
        from dotenv.parser import parse_stream

        try:
            text = decode_text(self.dotenv_path.read_bytes())
        except OSError as error:
            self.warnings.append(f"{self.dotenv_path} is left out: {error.strerror}.")
            return {}
        known, values = (*VARIABLES, *self.key_names), {}
        ours = rf"(?i)\s*(?:export |set |\$env:)?({'|'.join(map(re.escape, known))})\b"
        for entry in parse_stream(io.StringIO(text, newline=None)):
            key, line = (entry.key or "").upper(), entry.original.string
            if key in known and entry.value is not None:
                # Word processors curl quotes, and a comment may stand where the value would.
                unset = re.match(r"[^=]*=\s+#", line)
                values[key] = "" if unset else entry.value.strip("“”‘’")
                # Expanding it would let a project send any variable of the user's to a server.
                if "${" in values[key] and not os.environ.get(key):
                    self.warnings.append(f"{self.dotenv_path}: ${{…}} in {key} is not expanded.")
            elif (entry.error or entry.key) and (meant := re.match(ours, line)):
                number = entry.original.line + meant[0].count("\n")
                raise UsageError(f"{self.dotenv_path}, line {number}: write {meant[1]}=value.")
        return values
