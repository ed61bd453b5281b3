"""The providers and their models. Names and limits age quickly, so they are all here."""

from typing import NamedTuple


class Provider(NamedTuple):
    wire: str  # module.Class, under tyke.models.providers
    url: str
    url_name: str  # the variable that overrides the URL
    key_name: str
    models: tuple[str, ...]  # current ones, the default first
    other_key_name: str = ""  # read if `key_name` is not set, as the vendor's SDK does


OPENAI = Provider(
    "openai_responses.OpenAIResponses",
    "https://api.openai.com/v1",
    "OPENAI_BASE_URL",
    "OPENAI_API_KEY",
    ("gpt-6.1-terra", "gpt-6-luna", "gpt-6.2-sol"),
)
CLOUDS = {
    "openai": OPENAI,
    "openai-responses": OPENAI,
    "anthropic": Provider(
        "anthropic.Anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
        ("claude-sonnet-5-5", "claude-haiku-5-5", "claude-opus-5-6"),
        "ANTHROPIC_AUTH_TOKEN",
    ),
    "gemini": Provider(
        "gemini.Gemini",
        "https://generativelanguage.googleapis.com",
        "GEMINI_BASE_URL",
        "GEMINI_API_KEY",
        ("gemini-3.8-flash", "gemini-3.5-flash-lite", "gemini-pro-latest"),
        "GOOGLE_API_KEY",
    ),
}
PROVIDERS = ("local", "ollama", *CLOUDS)

# What a bare name implies, by how it starts. The first match counts, and no match means Ollama.
IMPLIED = {"gpt-oss": "ollama", "gpt-": "openai", "claude-": "anthropic", "gemini-": "gemini"}

# Input tokens, by a pattern for the start of the name. The first match counts.
WINDOWS = {
    "gpt-5": 272_000,
    "gpt-6": 922_000,
    r"claude-[a-z]+-(5|4-[6-9])\b": 1_000_000,
    "claude-": 200_000,
    "gemini-": 1_000_000,
}
# Past so many input tokens, the whole request is billed at two to five times the price.
DEARER_ABOVE = {"gpt-6": 272_000, "claude-haiku-5": 100_000, r"gemini-([\d.]+-)?pro": 200_000}
SMALL_PARAMETERS = 7_000_000_000  # a model with fewer counts as small

# Claude takes an effort from 4.6 on, and a budget of tokens before. Other servers take the budget.
ADAPTIVE_THINKING = r"claude-(?!3|[a-z]+-4(?:-[0-5])?(?:[-@]\d{8})?$)"
THINKS_BETWEEN_TOOLS = ("claude-sonnet-5-5",)  # it refuses "disabled", and has this for its least

# These refuse a temperature: OpenAI's reasoning models, and Claude after 4.6.
FIXED_TEMPERATURE = r"gpt-[5-9]|o\d|claude-(?!3|[a-z]+-4(?:-[0-6])?(?:-\d{8})?$)"

OLLAMA_DEFAULT = "llama3.2:3b"
OLLAMA_KNOWN_GOOD = ("mistral-small", "qwen3.5", "llama3.2:3b")  # best first, by a name's start
