"""The nightly command as a cron line or as systemd units. Nothing is installed."""

import re
import shlex
import shutil
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from doable.errors import InputError, did_you_mean
from doable.results import Result, Table

UNIT = "doable-refit"


@dataclass(frozen=True, repr=False)
class Schedule(Result):
    format: str
    command: tuple[str, ...]
    files: dict[str, str]
    """The text of each file: `crontab`, or the service and its timer."""

    def blocks(self) -> Iterator[str | Table]:
        yield "\n".join(self.files.values()).rstrip()


def schedule(roots: Sequence[Path], *, at: str, format: str, scheduler: str | None) -> Schedule:
    if format not in FORMATS:
        raise InputError(f"There is no schedule format {format!r}. {did_you_mean(format, FORMATS)}")
    if not (time := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", at.strip())):
        raise InputError(f"--at should be a time of day such as 03:30, got {at!r}.")
    command = (_program(), "refit", *map(str, roots), *(("--scheduler", scheduler) if scheduler else ()))
    for word in command:
        if re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", word):
            raise InputError(f"{word!r} holds a character that a schedule cannot. Rename it.")
    return Schedule(format, command, FORMATS[format](command, int(time[1]), int(time[2])))


def _program() -> str:
    """In full, since neither cron nor systemd has the user's PATH."""
    program = shutil.which("doable", path=sysconfig.get_path("scripts")) or shutil.which("doable")
    if program is None:
        raise InputError("Cannot find the `doable` program. Install the package, or add it to PATH.")
    return str(Path(program).absolute())


def _cron(command: Sequence[str], hour: int, minute: int) -> dict[str, str]:
    """To cron a bare % ends the line, even inside quotes. Crons differ on backslashes in a row, or before
    a %, so empty quotes follow each."""
    line = shlex.join(command).replace("\\", "\\''").replace("%", "\\%")
    return {"crontab": f"{minute} {hour} * * * {line}\n"}


def _systemd(command: Sequence[str], hour: int, minute: int) -> dict[str, str]:
    def quoted(word: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%") + '"'

    program, *arguments = map(quoted, command)
    start = " ".join([program, *(word.replace("$", "$$") for word in arguments)])
    return {
        f"{UNIT}.service": f"""\
# Save as ~/.config/systemd/user/{UNIT}.service
[Unit]
Description=Refit doable's models

[Service]
Type=oneshot
Nice=10
ExecStart={start}
""",
        f"{UNIT}.timer": f"""\
# Save as ~/.config/systemd/user/{UNIT}.timer, then run: systemctl --user enable --now {UNIT}.timer
[Unit]
Description=Refit doable's models every night

[Timer]
OnCalendar=*-*-* {hour:02}:{minute:02}:00
Persistent=true

[Install]
WantedBy=timers.target
""",
    }


FORMATS = {"cron": _cron, "systemd": _systemd}
