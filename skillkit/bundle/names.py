"""The names of skills, which may be in any script, and of namespaces, which are ASCII."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator

MAX_NAME_LENGTH = 64
NAME_RULE = f"at most {MAX_NAME_LENGTH} lowercase letters and digits, with single hyphens between"

_MAX_NAME_BYTES = 192  # A name is a folder's too, and a draft of the folder has a longer one.
_ASCII_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
# Everyday letters of Thai, Lao and Armenian, which NFKC would take apart.
_ALL_BUT_WHOLE_LETTERS = re.compile("[^\u0e33\u0eb3\u0587]+")
# The letters and marks that Unicode calls default ignorable, which show nothing.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
_SCRIPT = re.compile(r"(?:EXTENDED )?([A-Z]*)")
# These are written with no space beside a foreign word, and have no letters like another script's.
_UNSPACED_SCRIPTS = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "THAI")
_LOOKALIKES = str.maketrans(
    "\u0430\u0441\u0501\u0435\u04bb\u0456\u0458\u04cf\u043e\u0440\u051b\u0455\u0475\u051d\u0445"
    "\u0443\u04af\u03b1\u03b9\u03f3\u03bf\u03c1\u03c5\u03bd\u03b3\u0581\u0570\u0578\u0585\u0566"
    "\u057d\u0251\u0261\u0269\u01c0\u1d04\u1d0f\ua731\u1d1c\u1d20\u1d21\u1d22",
    "acdehijlopqsvwxyyaijopuvyghnoquagilcosuvwz",
)


def is_valid_name(text: str) -> bool:
    """Return whether `text` is a name in ASCII, as that of a namespace must be."""
    return len(text) <= MAX_NAME_LENGTH and _ASCII_NAME.fullmatch(text) is not None


def is_skill_name(text: str) -> bool:
    """Return whether `text` is a skill's name, in any script, and so is safe as a folder's."""
    return 0 < len(text) <= MAX_NAME_LENGTH and slug(text) == text


def slug(text: str) -> str:
    """Return the skill's name that is nearest to `text`, or "" if it has no letter or digit.

    A hyphen takes the place of whatever is invisible, and parts two scripts within a word, so
    that neither can make one name pass for another.
    """
    if is_valid_name(text):
        return text
    plain = _ALL_BUT_WHOLE_LETTERS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    lower = re.sub("(?<=[ij])\u0307+", "", plain.lower())  # These letters have their dot already.
    name = "-".join(_words(unicodedata.normalize("NFC", _INVISIBLE.sub("-", lower))))
    return name[:MAX_NAME_LENGTH].encode()[:_MAX_NAME_BYTES].decode(errors="ignore").rstrip("-")


def ascii_slug(text: str) -> str:
    """Return the Latin letters and digits of `text` as a name, without accents. It may be ""."""
    if is_valid_name(text):
        return text
    letters = unicodedata.normalize("NFKD", text).casefold()
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "-".join(re.findall("[a-z0-9]+", unaccented))[:MAX_NAME_LENGTH].rstrip("-")


def ascii_name(name: str) -> str:
    """Return a skill's name for a format that takes only ASCII. Distinct names stay distinct."""
    if name.isascii():
        return name
    suffix = f"-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return (ascii_slug(name) or "skill")[: MAX_NAME_LENGTH - len(suffix)].rstrip("-") + suffix


def imitated_name(name: str) -> str | None:
    """Return the ASCII name that `name` looks like without being it, if there is one."""
    seen = name.translate(_LOOKALIKES)
    return seen if seen != name and seen.isascii() else None


def continues_name(text: str) -> bool:
    """Return whether `text`, which follows a name in a sentence, makes that a longer word."""
    first = text.removeprefix("-")[:1]
    if not first or _script(first) in _UNSPACED_SCRIPTS:
        return False
    return first == "_" or unicodedata.category(first)[0] in "LMN"


def _words(text: str) -> Iterator[str]:
    """Yield each run of letters and digits, with their marks, that keeps to one script."""
    word: list[str] = []
    word_script = ""
    for character in f"{text} ":
        if word and unicodedata.category(character) in ("Mn", "Mc"):
            word.append(character)
            continue
        script = "" if (found := _script(character)) in _UNSPACED_SCRIPTS else found
        if word and not (character.isalnum() and script in ("", word_script or script)):
            yield "".join(word)
            word, word_script = [], ""
        if character.isalnum():
            word.append(character)
            word_script = word_script or script


def _script(character: str) -> str:
    """Return the script of a letter or digit, by its name in Unicode. 0 to 9 belong to none."""
    match = _SCRIPT.match(unicodedata.name(character, ""))
    return match[1] if match and match[1] not in ("DIGIT", "MODIFIER") else ""
