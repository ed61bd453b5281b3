"""What tables call the months and their totals, in the major languages."""

import re
from collections import defaultdict
from functools import cache, lru_cache
from unicodedata import combining, normalize

ENGLISH_MONTHS = """january february march april may june july august september october november
    december"""
# Twelve to a language, as they are written in a date. Their first letters name them too.
MONTHS = f"""{ENGLISH_MONTHS}
    januar februar märz april mai juni juli august september oktober november dezember
    jänner feber mrz april maj juni juli augusti september oktober november desember
    januari februari maart april mei juni juli augustus september oktober november december
    januari februari mrt april mei juni juli augustus september oktober november desember
    janvier février mars avril mai juin juillet août septembre octobre novembre décembre
    enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
    janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro
    gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre
    januari februari maret april mei juni juli agustus september oktober november desember
    januar februar marts april maj juni juli august september oktober november december
    ocak şubat mart nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık
    stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada
    grudnia
    ledna února března dubna května června července srpna září října listopadu prosince
    января февраля марта апреля мая июня июля августа сентября октября ноября декабря
    январь февраль март апрель май июнь июль август сентябрь октябрь ноябрь декабрь
    січня лютого березня квітня травня червня липня серпня вересня жовтня листопада грудня"""
TOTALS = """total totals subtotal sum overall all totaux somme ensemble totales suma soma totale
    totali somma subtotale totaal subtotaal summe gesamt insgesamt gesamtsumme gesamtbetrag
    gesamtergebnis zwischensumme summa totalt ialt yhteensä razem ogółem celkem spolu összesen
    ukupno toplam jumlah tổng σύνολο итого итог всего разом всього общо المجموع الإجمالي مجموع
    סה"כ कुल योग รวม"""
UNSPACED_TOTALS = re.compile("[合小総總总累共][計计]|[합총소]계")


def _folded(text: str) -> str:
    letters = normalize("NFKD", text.casefold().replace("ı", "i"))
    return "".join(letter for letter in letters if not combining(letter))


@cache
def _months() -> dict[str, int]:
    names = {name: at % 12 + 1 for at, name in enumerate(_folded(MONTHS).split())}
    starts = defaultdict(set)
    for name, number in names.items():
        for size in (3, 4, 5):
            starts[name[:size]].add(number)
    return {start: min(found) for start, found in starts.items() if len(found) == 1} | names


@lru_cache(1024)
def month_number(name: str) -> int | None:
    return _months().get(_folded(name))


@cache
def _totals() -> set[str]:
    return set(TOTALS.split()) | set(_folded(TOTALS).split())


def names_a_total(label: str) -> bool:
    """`Total`, `Grand total:` or `Summe 2025`. A firm is called that too, so it proves nothing."""
    words = label.casefold().replace("-", " ").strip(" :.*=").split()
    if words and not _totals().isdisjoint((words[0], words[-1])):
        return True
    return bool(UNSPACED_TOTALS.search("".join(words)))
