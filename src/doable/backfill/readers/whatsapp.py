"""The text file of WhatsApp's "Export chat", from Android or iOS."""

import re
from collections.abc import Iterator
from datetime import datetime

from doable.backfill.chat.dates import DATE, MARKER, read_dates, time_of_day
from doable.backfill.chat.record import Chat, Content, Message, Person
from doable.backfill.contract import Settings, Skipped
from doable.backfill.exports import Export
from doable.errors import InputError

DOMAIN = "messaging"

FEW_LINES, FEW_SHARE = 3, 0.01
LRM = "\u200e"  # iOS puts this mark before whatever the app wrote itself
_INVISIBLE = re.compile("[\u200f\ufeff\u202a-\u202e\u2066-\u2069]")
_UNDECODED = re.compile(r"[\udc80-\udcff].*")
_SPACES = re.compile("[\u202f\u00a0\u2009]")
_STAMP = (
    rf"(?P<date>{DATE})\.?[,،]? (?:klo |kl\.? |à |às |um )?(?:(?P<before>{MARKER}) ?)?"
    rf"(?P<clock>\d\d?[:.]\d\d(?:[:.]\d\d)?)(?: ?(?P<after>{MARKER}))?"
)
_LAYOUTS = [
    re.compile(rf"^(?P<marked>{LRM})?{header}", re.M)
    for header in (rf"\[{_STAMP}\] ", rf"{_STAMP} [-–] ", rf"{_STAMP}: ")
]
# The space can be missing, but the colon of a link or a time ends no name.
_AUTHOR = re.compile(r"(.{1,100}?): |([^:\n]{1,100}):(?!//|(?<=\d:)\d\d)")
_QUOTE = re.compile('["“”„«»]')
_MEDIA = re.compile(
    r"<(?:Media omitted|Medien ausgeschlossen|Multimedia omitido|Médias omis|Mídia oculta|Media omessi"
    r"|Media weggelaten|Media tidak disertakan|省略影音内容|已省略多媒體檔案"
    r"|[^<>\n]{1,20}: ?[^<>\n]+\.\w{2,4})>"
    r"|(?:image|video|audio|sticker|GIF|document) omitted$"
    r"|.{1,200}\.\w{2,4} \((?:file attached|Datei angehängt|archivo adjunto|fichier joint"
    r"|文件附件|附件檔案)\)"
)
_DELETED = re.compile(
    "(?:This message was deleted|You deleted this message|Diese Nachricht wurde gelöscht"
    "|Du hast diese Nachricht gelöscht|Se eliminó este mensaje|Eliminaste este mensaje"
    "|这条消息已删除|[你您]已?删除了?这条消息)[.。]?"
)
_EDITED = re.compile("<(?:This message was edited|Diese Nachricht wurde bearbeitet|这条消息已编辑)\\.?>$")
_NAMED = re.compile(
    r"(?:.*WhatsApp.*? (?:-|–|with|mit|con|avec|com|met|dengan) (.+?)|与(.+?)的 ?WhatsApp ?聊天.*?)"
    r"(?: ?\(\d+\))?(?:\.txt|\.zip)?"
)


def recognises(export: Export) -> bool:
    # Logs start their lines with a date too, but seldom lie in .txt files and name an author.
    if export.path.suffix.lower() != ".txt" and "whatsapp" not in export.path.name.lower():
        return False
    text = _plain(export.head)  # a large group starts with pages of notices
    layout = _layout(text)
    return layout is not None and any(_AUTHOR.match(text, h.end()) for h in layout.finditer(text))


def read(export: Export, settings: Settings) -> Iterator[Message | Skipped]:
    text = _plain(export.text(errors="surrogateescape"))
    damaged = len(_UNDECODED.findall(text))
    if damaged > max(FEW_LINES, FEW_SHARE * text.count("\n")):  # that is no damage, but another encoding
        raise export.not_utf8()
    layout = _layout(text)
    if layout is None:
        raise InputError(f"{export} is not a WhatsApp chat: it does not start with a date. Check the path.")
    days = read_dates([header["date"] for header in layout.finditer(text)], settings.date_order, str(export))
    chat = Chat("whatsapp", None, _chat_name(export), source=str(export))
    people: dict[str, Person] = {}
    for header, entry in _entries(layout, text):
        day = days.get(header["date"])
        clock = time_of_day(header["clock"], header["before"] or header["after"])
        author = _AUTHOR.match(entry)
        name = (author[1] or author[2]).replace(LRM, "").removeprefix("~ ").strip() if author else ""
        content = author and _content(entry[author.end() :].strip(), marked=bool(header["marked"]))
        if day is None or clock is None:
            yield Skipped("impossible date")
        elif damaged and _UNDECODED.search(entry):
            yield Skipped("not UTF-8")
        elif not name or not content or len(_QUOTE.findall(name)) % 2:  # the colon was in a quoted title
            yield Skipped("system message")
        else:
            person = people.setdefault(name, Person(name, name))
            yield Message(chat, None, datetime.combine(day, clock), person, content, len(people) > 2)


def _plain(text: str) -> str:
    return _SPACES.sub(" ", _INVISIBLE.sub("", text)).lstrip()


def _layout(text: str) -> re.Pattern[str] | None:
    """That of the first header. A line in another layout was pasted into a message."""
    start = "\n".join(text[:4096].split("\n")[:5])
    found = [(header.start(), layout) for layout in _LAYOUTS if (header := layout.search(start))]
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _entries(layout: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    header = layout.search(text)
    while header:
        following = layout.search(text, header.end())
        yield header, text[header.end() : following.start() if following else None]
        header = following


def _content(text: str, *, marked: bool) -> Content | None:
    """None for a notice that carries an author."""
    by_app = text.startswith(LRM)
    text, edited = _EDITED.subn("", text.replace(LRM, ""))
    if _DELETED.fullmatch(text):
        return Content.of(None)
    if placeholder := _MEDIA.match(text):
        return Content.of(text[placeholder.end() :], media=True, edited=bool(edited))
    if by_app:
        return Content.of("", media=True) if marked else None
    return Content.of(text, media=marked, edited=bool(edited))


def _chat_name(export: Export) -> str | None:
    """iOS calls every file _chat.txt, and names the archive instead."""
    name = export.path.parent.name if export.path.name == "_chat.txt" else export.path.name
    found = _NAMED.fullmatch(_plain(name).replace(LRM, ""))
    return (found[1] or found[2]).strip() if found else None
