"""The IDE's light and dark looks. Code has the same colours in the editor as in the chat."""

from rich.color import parse_rgb_hex
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.theme import Theme
from textual.widgets.text_area import TextAreaTheme

# The background, the text, and what the terminal's eight colours stand for.
PALETTES = {
    "dark": "121212 e0e0e0 000000 f47067 57c26a e3b341 539bf5 c696f5 39c5cf d0d0d0",
    "light": "ffffff 24292f 000000 cf222e 1a7f37 8a5c00 0969da 8250df 1b7c83 6e7781",
}
# By tree-sitter's names for what it finds.
CODE = {
    "dim": "comment",
    "magenta": "keyword keyword.function keyword.return keyword.operator conditional repeat "
    "include exception",
    "green": "string string.documentation inline_code",
    "cyan": "number float boolean constant.builtin type type.builtin type.class json.null link.uri",
    "blue": "function function.call method method.call class tag json.label yaml.field toml.type "
    "css.property link.label",
    "bold": "heading bold",
}


def palette(name: str) -> TerminalTheme:
    back, fore, *colours = map(parse_rgb_hex, PALETTES[name].split())
    return TerminalTheme(back, fore, list(colours))


def theme(name: str) -> Theme:
    back, fore, _, red, _, yellow, blue, *_ = (f"#{code}" for code in PALETTES[name].split())
    dark = name == "dark"
    return Theme(
        name,
        primary=blue,
        accent=blue,
        warning=yellow,
        error=red,
        foreground=fore,
        background=back,
        surface="#202020" if dark else "#f0f2f4",
        dark=dark,
    )


def code_theme() -> TextAreaTheme:
    styles = {kind: Style.parse(style) for style, kinds in CODE.items() for kind in kinds.split()}
    return TextAreaTheme("tyke", syntax_styles=styles)
