"""Says that there is no embedded model."""

from tyke.core.errors import ModelError


class Embedded:
    def __init__(self, name: str | None, **options: bool) -> None:
        raise ModelError(
            "An exported agent has no embedded model. Start Ollama and pull a model "
            "(ollama pull llama3.2:3b), or name a cloud's with -m.",
            "missing",
        )
