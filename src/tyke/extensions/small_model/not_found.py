"""Says that nothing was found, in the person's language. The translations are model-written."""

from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import FewShot, one_of
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn

SAYINGS = {
    "English": "I could not find that.",
    "Arabic": "لم أتمكن من العثور على ذلك.",
    "Chinese": "我没有找到相关内容。",
    "Dutch": "Dat kon ik niet vinden.",
    "French": "Je n'ai pas trouvé cela.",
    "German": "Das konnte ich nicht finden.",
    "Hindi": "मुझे यह नहीं मिला।",
    "Indonesian": "Saya tidak dapat menemukannya.",
    "Italian": "Non sono riuscito a trovarlo.",
    "Japanese": "見つかりませんでした。",
    "Korean": "찾을 수 없었습니다.",
    "Polish": "Nie udało mi się tego znaleźć.",
    "Portuguese": "Não consegui encontrar isso.",
    "Russian": "Мне не удалось это найти.",
    "Spanish": "No he podido encontrarlo.",
    "Swedish": "Jag kunde inte hitta det.",
    "Turkish": "Bunu bulamadım.",
    "Ukrainian": "Мені не вдалося це знайти.",
    "Vietnamese": "Tôi không tìm thấy thông tin đó.",
}
LANGUAGE = FewShot(
    "Name the language that each message is written in.",
    [
        ("Message: où est Rome\nLanguage?", "French"),
        ("Message: did pedro garcia pay\nLanguage?", "English"),
    ],
)


def not_found(turn: GuidedTurn, looked: str) -> Conclusion:
    """`looked` says where, and at how much."""
    first, *words = turn.focus.question.split() or [""]
    words = [word for word in words if not word.istitle()]  # a French name would make it French
    asked = f"Message: {mentions.ends(' '.join([first, *words]), 50)}"
    said = turn.asker.ask(LANGUAGE, f"{asked}\nLanguage?", one_of(SAYINGS), most=8)
    least = 0.95 if all(each.isascii() for each in asked if each.isalpha()) else 0.5
    language = str(said.value) if said.chance_of(str(said.value).lower()) > least else ""
    saying = SAYINGS.get(language, SAYINGS["English"])
    return Conclusion(saying, f"{looked}.", found=False)
