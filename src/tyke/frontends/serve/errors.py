"""Errors in the form that OpenAI's clients read."""

from starlette.responses import JSONResponse

from tyke.core.messages import Json

TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        # What a client sent may be quoted, and JSON can hold lone surrogates.
        super().__init__(message.encode(errors="replace").decode())
        self.status, self.code, self.param = status, code, param

    @property
    def body(self) -> Json:
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = TYPES.get(self.status, usual)
        error = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return {"error": error}

    def response(self) -> JSONResponse:
        # The openai clients would retry a 408, 409, 429 or 5xx. tyke has retried what can be.
        headers = {"x-should-retry": "false"}
        if self.status == 401:
            headers["www-authenticate"] = "Bearer"
        return JSONResponse(self.body, self.status, headers)


def invalid(param: str, problem: str) -> ApiError:
    return ApiError(400, "invalid_value", f"{param}: {problem}", param)
