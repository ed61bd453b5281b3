"""The error of a file that cannot be read."""

from tyke.core.errors import ToolError


class DocumentError(ToolError):
    """A file gives no text. The message names the file and the cause."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} {reason}")
        self.name = name
        self.reason = reason  # the message without the name: "needs a password. …"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.name, self.reason)
