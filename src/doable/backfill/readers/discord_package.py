"""Discord's own data package. It is recognised only to say why nothing can be learned from it."""

import re
from collections.abc import Iterator

from doable.backfill.contract import NoOutcomes, Settings, Skipped
from doable.backfill.exports import Export

DOMAIN = "messaging"

_START = re.compile(
    r'\s*(?:\[\s*\{\s*"ID"\s*:[^,]+,\s*"Timestamp"\s*:[^,]+,\s*"Contents"|ID,Timestamp,Contents,Attachments)'
)


def recognises(export: Export) -> bool:
    return _START.match(export.head) is not None


def read(export: Export, settings: Settings) -> Iterator[Skipped]:
    raise NoOutcomes(
        "Discord's data package holds only the messages that you sent, so it shows no outcome. "
        "Export whole channels with a bot that the server has admitted: "
        "`DiscordChatExporter.Cli export -t BOT_TOKEN -c CHANNEL_ID -f Json`."
    )
