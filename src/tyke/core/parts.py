"""The parts that a slim install goes without, and the command that adds each."""

import sys
from importlib.util import find_spec

from tyke.core.errors import UsageError

# By the module that tyke imports, what to install.
PARTS = {
    "The embedded engine": {"xllamacpp": "xllamacpp"},
    "The model downloader": {
        "huggingface_hub": "huggingface-hub",
        "gguf": "gguf",
        "numpy": "numpy",
    },
    "The full chat": {
        "rich": "rich",
        "prompt_toolkit": "prompt-toolkit",
        "markdown_it": "markdown-it-py",
        "pygments": "Pygments",
    },
    "The IDE": {"textual": "textual[syntax]"},
    "The web server": {"starlette": "starlette", "uvicorn": "uvicorn", "pydantic": "pydantic"},
    "MCP": {"mcp": "mcp", "anyio": "anyio", "httpx2": "httpx2"},
    "ACP": {"acp": "agent-client-protocol<2"},
    "The reader for Office files": {
        "anydoc": "firecrawl-anydoc",
        "olefile": "olefile",
        "python_calamine": "python-calamine",
        "xlrd": "xlrd",
    },
    "The reader for a PDF's layout": {
        "pypdfium2": "pypdfium2",
        "numpy": "numpy",
        "spellchecker": "pyspellchecker",
    },
    "The reader for scans": {
        "rapidocr": "rapidocr~=3.10.0",
        "onnxruntime": "onnxruntime",
        "cv2": "opencv-python-headless",
        "pypdfium2": "pypdfium2",
        "spellchecker": "pyspellchecker",
    },
    "The writer for Word files": {"mdit_py_plugins": "mdit-py-plugins", "PIL": "pillow"},
    "The writer for workbooks": {"xlsxwriter": "XlsxWriter", "markdown_it": "markdown-it-py"},
    "The editor for workbooks": {"lxml": "lxml", "formualizer": "formualizer"},
    "The drawing of charts": {"matplotlib": "matplotlib>=3.11"},
    "The table of prices": {"genai_prices": "genai-prices"},
    "Ray": {"ray": "ray"},
}


def installer() -> str:
    """The command that installs into this Python. An environment that uv made has no pip."""
    import shlex

    python = shlex.quote(sys.executable)
    return f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"


def has(module: str) -> bool:
    """Whether all of the part that `module` belongs to is installed. It imports nothing."""
    return all(map(find_spec, PARTS[_part(module)]))


def advice(*modules: str) -> str:
    """Says that the first module's part is missing, and how to install those of them all."""
    import shlex

    missing = f"{_part(modules[0])} is not installed."
    if sys.platform == "emscripten":  # a browser can install nothing
        return missing
    wanted = [each for module in modules for each in PARTS[_part(module)].values()]
    return f"{missing} Add it with: {installer()} {shlex.join(wanted)}"


def require(*modules: str) -> None:
    """Raises the advice, unless the parts of all `modules` are there."""
    if missing := [module for module in modules if not has(module)]:
        raise UsageError(advice(*missing))


def _part(module: str) -> str:
    return next(name for name, libraries in PARTS.items() if module in libraries)
