"""Age, sex and how long it has lasted, as a text states them."""

import re
from collections.abc import Iterator

from cotc_graph_agent.language.lexicon import lexicon

_UNITS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_UNITS += ["thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {word: n for n, word in enumerate(_UNITS, 1)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_VAGUE = {
    "a": 1,
    "an": 1,
    "half an": 0.5,
    "half a": 0.5,
    "couple of": 2,
    "couple": 2,
    "few": 3,
    "several": 4,
    "some": 3,
    "many": 6,
}
COUNT = rf"\d{{1,3}}(?:\.\d{{1,2}})?|(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_UNITS[:9])}))?|{'|'.join(_UNITS[::-1])}"
_DAYS = {"mi": 1 / 1440, "h": 1 / 24, "d": 1, "n": 1, "w": 7, "mo": 30.44, "y": 365.25}
_UNIT = r"minutes?|mins?|hours?|hrs?|days?|nights?|weeks?|wks?|months?|mos?|years?|yrs?"
_MEASURES = "kg|kilos?|lbs?|pounds|cm|ft|feet|foot|stone|%|percent|times|out of|of"
_NOT_AN_AGE = rf"(?![\d.,/]\d|\d|\s{{0,2}}-?\s{{0,2}}(?:{_UNIT}|{_MEASURES})\b|\s?[%'°])"
_KIN = (
    "(?:grand)?(?:son|daughter|child)|kid|baby|wife|husband|mother|father|mum|mom|dad|brother|sister|partner|friend"
    r"|\b(?:nana?|gran|granny|grand[mp]a|aunt|uncle|niece|nephew|neighbou?r|(?:room|flat|house)mate)"
    "|^(?:my|our) (?:little )?(?:boy|girl|one|toddler)"
)
# "34F" standing by itself, unlike 98F or a 16F catheter.
_AGE_AND_SEX = r"(?<![\d.])\b(?P<count>[1-8]?\d)(?-i:(?P<sex>[MF]))(?=[).,]|\s*$| here\b| and\b)"
_AGES = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"\b(?P<count>{COUNT})[\s-]{{0,3}}(?P<unit>{_UNIT})[\s-]{{0,3}}(?:old\b|of age\b)",
        rf"\b(?P<count>{COUNT})[\s-]?(?:y/?o|y\.o\.?)(?:[mf]|\b)",
        rf"\b(?:i['’]?m|i am|s?he['’]s|s?he is|(?<!at )(?<!the )(?<!since )aged?:?"
        rf"|(?:{_KIN})(?:-in-law)?(?:,|,? who is|,? who['’]s| is)|just turned)"
        rf" (?:a |now |only )?(?P<count>{COUNT})\b{_NOT_AN_AGE}",
        r"(?:^\W{0,3}|\bi['’]?m a? ?)(?P<count>\d{1,3})(?: ?years?| ?yrs?)?[ ,/]{0,2}(?:[mf]|(?:fe)?male|(?:wo)?man)\b",
        _AGE_AND_SEX,
        r"(?<=[a-z]\. )(?P<count>1[6-9]|[2-9]\d)(?: ?[mf]|,? (?:fe)?male)?\.?\s{0,3}$",  # signing off: "... 62."
        # "48, on my own." Not a numbered list, a run of numbers, or 37 for a temperature.
        r"(?:^|(?<=[a-z]\. ))(?P<count>1[6-9]|[2-8]\d)"
        r"(?=(?:,| and) (?:usually|normally|otherwise|healthy|fit|on|no|never)\b)",
        rf"(?:^\W{{0,3}}[mf] ?|\b(?:(?:fe)?male|(?:wo)?man|boy|girl)(?:, ?| of | \(| ))"
        rf"(?P<count>\d{{1,3}})\b{_NOT_AN_AGE}",
    )
]
_DECADE = re.compile(r"\bin (?:my|his|her) (?:early |mid-? ?|late )?([2-9])0['’]?s\b", re.I)
_NEWBORN = re.compile(r"^.{0,30}\b(?:newborn|neonate)\b", re.I)
_TODDLER = re.compile(r"^(?:my|our) toddler\b", re.I)
# "She's 5 months" is an age in a story of a baby, and not in one of a pregnancy.
_BABY_AGE = re.compile(
    rf"\b(?:s?he['’]s|(?:s?he|who|baby|son|daughter|boy|girl|one) is) (?:only |just |nearly )?(?P<count>{COUNT}) "
    r"(?P<unit>days|weeks|months)(?=[.,]|$| and\b| now\b)",
    re.I,
)
_OF_A_BABY = re.compile(r"^.{0,40}\b(?:baby|son|daughter|boy|girl|little one|twin)", re.I)
_OF_A_PREGNANCY = re.compile(r"pregnan|expecting|\bdue\b|\bbump\b|\bkick|contraction|\bwaters\b|\bwomb", re.I)
_SEX_LETTER = re.compile(r"^\W{0,3}(?:\d{1,3} ?(?:y/?o)?[ ,/]{0,2}([mf])\b|([mf]) ?\d{1,3}\b)|\d ?y/?o ?([mf])\b", re.I)
_DURATION = re.compile(
    rf"(?P<lead>\b(?:every|per|each|once|twice|times|lasts?|lasting|(?<!has )(?<!have )(?<!now )lasted|within"
    rf"|consciousness|unconscious|after|at|in|pack)[ -]"
    rf"(?:for |about |around |over |more than |up to |a ){{0,2}})?"
    rf"\b(?:(?P<count>{COUNT}|{'|'.join(_VAGUE)})[\s-]{{0,2}}|(?:for|past|the last) )(?P<unit>{_UNIT})\b"
    rf"(?![\s-]{{0,3}}(?:old|of age|pregnan|gestation|of gestation|['’]? ?gestation"
    rf"|postpartum|pack|later|late\b|a day|a week|per|each))",
    re.I,
)
_SINCE = re.compile(
    r"\b(?:(?P<hours>this (?:morning|afternoon|evening)|last night|earlier today|just now"
    r"|(?:started|began|since) today|tonight)"
    r"|(?P<days>yesterday|last week(?:end)?|(?:since|on) (?:last )?(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|since the weekend"
    r"|(?:(?<=[.\n] )|(?<=\n)|(?<=now )|(?<=its )|(?<=it's ))day (?:[2-9]|two|three|four|five|six)(?! of))"
    r"|(?P<weeks>last month|fortnight)"
    r"|(?P<months>since (?:the |last )?(?:spring|summer|autumn|winter|christmas|easter))"
    r"|(?P<years>since (?:childhood|infancy|nursery|school|adolescence|puberty|(?:my|his|her) teens)"
    r"|since (?:i|s?he) was (?:an? )?(?:infant|child|kid|teenager|little|young)"
    r"|all (?:my|his|her) life|lifelong|long-?standing|over (?:the )?years))\b",
    re.I,
)
_SHORTHAND = re.compile(  # notes write "3/7 history" or "x 3d" for three days, and "2/52" for two weeks
    r"(?:(?<=\bfor )|(?<=\bx )|(?<=\bx)|\b(?=\d\d?(?:/\d\d?|[hdw]) (?:hx|history|ago)))"
    r"(?P<count>\d\d?)(?P<unit>/(?:24|7|52|12)|[hdw])\b(?!/)",
    re.I,
)
_SHORTHAND_DAYS = {"/24": 1 / 24, "h": 1 / 24, "/7": 1, "d": 1, "/52": 7, "w": 7, "/12": 30.44}
_THE_LAST = re.compile(r"\b(?:the|since|for|over) $", re.I)
_FOR = re.compile(r"\b(?:for|about|over|almost|nearly|since|than|been|with) $", re.I)
_SINCE_AGE = re.compile(rf"\bsince (?:the )?age (?:of )?({COUNT})\b{_NOT_AN_AGE}", re.I)
_TYPICAL_DAYS = {"hours": 0.5, "days": 3, "weeks": 21, "months": 120, "years": 1500}
_LIMITS = (("hours", 1), ("days", 14), ("weeks", 60), ("months", 366))


def count(words: str) -> float:
    words = words.lower()
    if words[0].isdigit():
        return float(words)
    return _VAGUE.get(words) or sum(_VALUES[word] for word in re.split(r"[- ]", words))


def days_in(unit: str) -> float:
    return _DAYS.get(unit[:2].lower()) or _DAYS[unit[0].lower()]


def band(days: float) -> str:
    return next((name for name, limit in _LIMITS if days < limit), "years")


def _baby_ages(text: str) -> list[re.Match[str]]:
    return list(_BABY_AGE.finditer(text)) if _OF_A_BABY.search(text) and not _OF_A_PREGNANCY.search(text) else []


def stated_ages(text: str) -> list[tuple[int, int, float]]:
    """Each age with its span, in the order of the text."""
    ages = [
        (*match.span("count"), count(match["count"]) * days_in(match.groupdict().get("unit") or "y") / _DAYS["y"])
        for matches in (*(pattern.finditer(text) for pattern in _AGES), _baby_ages(text))
        for match in matches
    ]
    ages += [(*match.span(), int(match[1]) * 10 + 5.0) for match in _DECADE.finditer(text)]
    ages = ages or [(*match.span(), 0.02) for match in _NEWBORN.finditer(text)]
    ages = ages or [(*match.span(), 2.0) for match in _TODDLER.finditer(text)]
    return sorted((start, end, round(age, 3)) for start, end, age in ages if age <= 120)


def is_rough_age(words: str) -> bool:
    return any(pattern.fullmatch(words) for pattern in (_DECADE, _TODDLER))


def stated_sex(text: str, *, proxy: bool) -> str | None:
    """`proxy`: the writer speaks for a relative, so "my son" tells the sex."""
    if letter := _SEX_LETTER.search(text):
        return "female" if letter[letter.lastindex or 0].lower() == "f" else "male"
    grammar, stem = lexicon().grammar, lexicon().stem
    others = grammar["relatives"] | grammar["companions"]
    for tag in re.finditer(_AGE_AND_SEX, text):
        named = re.findall(r"[a-z]+", text[max(tag.start() - 20, 0) : tag.start()].lower())[-2:]
        if proxy == any(stem(word) in others for word in named):
            return "female" if tag["sex"] == "F" else "male"
    words = re.findall(r"[a-z]+", text[:3000].lower())
    for place, word in enumerate(words):
        for sex in ("female", "male"):
            described = place < 3 or {"old", "am", "m", "yo", "o", "sex", "gender"} & set(words[place - 3 : place])
            if stem(word) in grammar[sex] and (proxy if stem(word) in others else described):
                return sex
    if "i" in words and not proxy:
        return None
    female, male = sum(map(words.count, ("she", "her"))), sum(map(words.count, ("he", "his", "him")))
    return "female" if female > 2 * male else "male" if male > 2 * female else None


def durations(text: str, age: float | None) -> Iterator[tuple[int, int, float]]:
    """Each stretch of time that could be how long something has gone on: its span, and its days."""
    found, aged = [], {match.end() for match in _baby_ages(text)}
    for match in _DURATION.finditer(text):
        before, after = text[max(match.start() - 10, 0) : match.start()], text[match.end() : match.end() + 4]
        repeats = match["lead"] and not _THE_LAST.search(before)  # "lasts 2 hours", but not "the last 2 hours"
        is_rate = (match["count"] or "").lower() in ("a", "an") and not (_FOR.search(before) or after == " ago")
        if repeats or is_rate or match.end() in aged:  # "ten cigarettes a day"
            continue
        days = days_in(match["unit"]) * (
            count(match["count"]) if match["count"] else 3 if match["unit"].endswith("s") else 1
        )
        found.append((*match.span(), days))
    for match in _SHORTHAND.finditer(text):
        found.append((*match.span(), int(match["count"]) * _SHORTHAND_DAYS[match["unit"].lower()]))
    for match in _SINCE_AGE.finditer(text):
        if age is not None and age > count(match[1]):
            found.append((*match.span(), (age - count(match[1])) * _DAYS["y"]))
    found += [(*match.span(), _TYPICAL_DAYS[match.lastgroup or ""]) for match in _SINCE.finditer(text)]
    return iter(sorted(found))
