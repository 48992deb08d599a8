"""Gmail as JSON: the API's messages and threads, and gog's `thread get`, `get` and `messages search`."""

import re
from collections.abc import Iterator
from typing import Any

from doable.backfill.contract import NoOutcomes, Notice, Settings, Skipped
from doable.backfill.exports import Export
from doable.backfill.mail.api import api_message, search_result
from doable.backfill.mail.record import Message

DOMAIN = "email"

GOG_DEFAULT_LIMIT = 10
MAX_ENVELOPES = 5
ENVELOPES = ("thread", "message", "threads", "messages")
WHOLE_SEARCH = "gog gmail messages search 'after:2024/01/01' --max 500 --all --json"
WHOLE_THREADS = "gog gmail thread get THREAD_ID --json"

_OWN_KEY = re.compile(r'"(?:threadId|internalDate|labelIds|historyId)"\s*:\s*["\[]')
_SEARCH_KEYS = [re.compile(rf'"{key}"\s*:') for key in ("id", "date", "from", "labels")]
_THREADS = re.compile(r'\s*\{\s*(?:"nextPageToken"\s*:\s*"[^"]*",\s*)?"threads"\s*:\s*\[\s*\{\s*"id"')


def recognises(export: Export) -> bool:
    head = export.head
    return head.lstrip().startswith(("{", "[")) and bool(
        _OWN_KEY.search(head) or _THREADS.match(head) or all(key.search(head) for key in _SEARCH_KEYS)
    )


def read(export: Export, settings: Settings) -> Iterator[Message | Skipped | Notice]:
    summaries = messages = 0
    cut = sketchy = zoneless = False
    for document in export.json_documents():
        if isinstance(document, list):
            cut = len(document) == GOG_DEFAULT_LIMIT and all(map(_is_search_result, document))
        elif isinstance(document, dict):
            cut = bool(document.get("nextPageToken"))
        for item in _items(document, MAX_ENVELOPES):
            if not isinstance(item, dict):
                yield Skipped("malformed")
            elif "payload" in item or "raw" in item or _is_search_result(item):
                record = _record(item)
                if isinstance(record, Message) and record.mail.sketchy:
                    sketchy, zoneless = True, zoneless or record.mail.time.tzinfo is None
                messages += 1
                yield record
            else:
                summaries += 1
                yield Skipped("no content")
    if summaries and not messages:
        raise NoOutcomes(
            f"{export} only lists threads or ids, as `gog gmail search` and the API's `list` do, so it "
            f"cannot show who replied or when. Run `{WHOLE_THREADS}` for each id, or `{WHOLE_SEARCH}`."
        )
    if cut:
        yield Notice(f"{export} is only the first page of a search. For all of it, run `{WHOLE_SEARCH}`.")
    if sketchy:
        yield Notice(
            "A search of messages shows no recipients, and hides most auto-replies, so any later message "
            f"in a thread counts as a reply. `{WHOLE_THREADS}` or a Takeout shows more."
        )
    if zoneless:
        yield Notice(
            f"The times in {export} name no zone, and were taken to be in yours. If you gave gog another "
            "--timezone, export again with your own."
        )


def _items(document: Any, depth: int) -> Iterator[Any]:
    if depth and isinstance(document, list):
        for each in document:
            yield from _items(each, depth - 1)
    elif depth and isinstance(document, dict) and (key := next((k for k in ENVELOPES if k in document), "")):
        yield from _items(document[key] or [], depth - 1)
    else:
        yield document


def _is_search_result(item: Any) -> bool:
    return isinstance(item, dict) and "threadId" in item and "from" in item


def _record(item: dict[str, Any]) -> Message | Skipped:
    try:
        return api_message(item) if "payload" in item or "raw" in item else search_result(item)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, OSError):
        return Skipped("malformed")  # a field of the wrong type, or a time beyond any clock
