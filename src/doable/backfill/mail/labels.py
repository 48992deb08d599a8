"""Gmail's labels, which Takeout writes in the account's language, and the names of mail folders."""

import csv
import re
from functools import lru_cache
from pathlib import PurePosixPath

from doable.backfill.mail.headers import decoded
from doable.backfill.mail.record import Folder

# In order of precedence: a draft can also be labelled as sent.
NAMES = {
    Folder.DRAFT: "draft, drafts, brouillon, brouillons, entwurf, entwürfe, borrador, borradores, "
    "bozza, bozze, rascunho, rascunhos, concept, concepten, wersje robocze, utkast, "
    "черновики, 草稿, 下書き, 임시보관함",
    Folder.CHAT: "chat, chats",
    Folder.SPAM: "spam, junk, junk email, junk e-mail, pourriel, "
    "спам, 垃圾邮件, 垃圾郵件, 迷惑メール, 스팸함",
    Folder.SENT: "sent, sent mail, sent items, sent messages, gesendete elemente, gesendete objekte, "
    "éléments envoyés, messages envoyés, envoyés, envoyé, gesendet, enviado, enviados, "
    "inviati, posta inviata, verzonden, wysłane, skickat, отправленные, "
    "已发送, 已发邮件, 寄件備份, 送信済み, 보낸편지함",
}


@lru_cache(maxsize=1024)
def folder_of(labels: str) -> Folder:
    row = next(csv.reader([" ".join(decoded(labels).split())], skipinitialspace=True))
    given = {label.strip().lower() for label in row}
    return next((folder for folder, names in NAMES.items() if given & set(names.split(", "))), Folder.OTHER)


def folder_at(path: PurePosixPath) -> Folder:
    """From a name such as Sent, .INBOX.Sent, [Gmail].Sent Mail or Sent.mbox."""
    folder = folder_of(re.split(r"[.,]", path.name.removesuffix(".mbox"))[-1])
    return Folder.OTHER if folder is Folder.CHAT else folder
