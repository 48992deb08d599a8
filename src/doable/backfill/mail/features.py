"""What we keep of a subject, a body and an address: a few coarse features."""

import re
from collections.abc import Collection

MEDIUM_WORDS = 50
LONG_WORDS = 150

_REPLY = "re|aw|antw|sv|vs|odp|res|rif|回复|回覆|答复|返信"
_FORWARD = "fwd?|wg|tr|rv|enc|转发|轉寄|転送"
_TAG = r"\[[^\]]*\]\s*"
_COLON = r"(?:\[\d+\])?\s?[:：]\s*"
_PREFIXES = re.compile(rf"(?:{_TAG}|(?:{_REPLY}|{_FORWARD}){_COLON})*", re.I)
_IS_REPLY = re.compile(rf"(?:{_TAG})*(?:{_REPLY}){_COLON}", re.I)
_IS_FORWARD = re.compile(rf"(?:{_TAG})*(?:{_FORWARD}){_COLON}", re.I)
_URGENT = re.compile(r"\b(?:urgente?|asap|action required|dringend|eilt|срочно)\b|紧急|緊急|至急|!!", re.I)
_QUESTION = re.compile("[?？؟]")

# All that follows a signature line, or the header of a forwarded or top-quoted mail, is not the writer's.
_END_OF_OWN = re.compile(
    r"\n(?:-- ?\n|-{2,12} ?(?:original|forwarded|ursprüngliche|weitergeleitete|message|mensaje|原始).{0,40}--"
    r"|_{20,}\n|begin forwarded message:|\*?(?:from|von|de|发件人) ?[:：].*\n\*?"
    r"(?:sent|date|to|gesendet|envoyé|enviado|发送时间) ?[:：])",
    re.I,
)
# "On Monday at 10:15, Ada wrote:" in any language, on one line or two.
_ATTRIBUTION = re.compile(r"\d.*[@\d].*[:：]$|(?:wrote|writes|schrieb|écrit|escribió|写道).{0,80}[:：]$")
_QUOTE = re.compile(r"\n(?: *>.*\n)+")
_URL = re.compile(r"(?:https?://|www\.|mailto:)\S+")
_UNSPACED_WORD = re.compile("[\u3040-\u30ff\u3400-\u9fff]{1,2}")  # Chinese and Japanese
_FREEMAIL = re.compile(
    r"(?:gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|aol|gmx|yandex|protonmail|fastmail)"
    r"\.(?:com?\.)?[a-z]{2,3}|(?:icloud|me|mac|mail|hey|zoho|tutanota|qq|foxmail|163|126|sina|naver)\.com"
    r"|(?:proton|pm)\.me|(?:web|t-online|posteo|freenet)\.de|(?:orange|free|sfr|wanadoo)\.fr|mail\.ru"
    r"|libero\.it|mailbox\.org|(?:comcast|verizon|att|laposte)\.net"
)


def topic(subject: str) -> str:
    """The subject that a whole conversation shares."""
    return _PREFIXES.sub("", subject, count=1).strip().casefold()


def is_reply(subject: str) -> bool:
    return _IS_REPLY.match(subject) is not None


def is_forward(subject: str) -> bool:
    return _IS_FORWARD.match(subject) is not None


def subject_style(subject: str) -> str:
    if _URGENT.search(subject):
        return "urgent"
    return "question" if _QUESTION.search(subject) else "plain"


def text_features(text: str | None) -> dict[str, str | bool]:
    if text is None:
        return {}
    own = _URL.sub("link", _own_text(text))
    words = len((own if own.isascii() else _UNSPACED_WORD.sub(" word ", own)).split())
    return {
        "mail_length": "short" if words < MEDIUM_WORDS else "medium" if words < LONG_WORDS else "long",
        "asks_question": _QUESTION.search(own) is not None,
    }


def recipient_type(contact: str, me: Collection[str]) -> str:
    domain = contact.rpartition("@")[2]
    if _FREEMAIL.fullmatch(domain):
        return "personal"
    return "colleague" if any(address.endswith(f"@{domain}") for address in me) else "external"


def _own_text(text: str) -> str:
    text = _END_OF_OWN.split("\n" + "\n".join(text.splitlines()) + "\n", maxsplit=1)[0]
    *before_quotes, rest = _QUOTE.split(f"{text}\n")
    return "\n".join([*map(_without_attribution, before_quotes), rest])


def _without_attribution(text: str) -> str:
    lines = text.rstrip().split("\n")
    if not _ATTRIBUTION.search(lines[-1][-200:]):
        return text
    wrapped = len(lines) > 1 and re.search(r"\d:\d\d", lines[-2]) and not re.search(r"\d:\d\d", lines[-1])
    return "\n".join(lines[: -2 if wrapped else -1])
