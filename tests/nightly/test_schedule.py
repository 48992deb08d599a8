import re
import shlex
import subprocess

import pytest

from doable import InputError, Workbench

ODD = 'it\'s 100% "$HOME" `id`; a\\%b\\\\'


@pytest.fixture
def bench(tmp_path):
    bench = Workbench(tmp_path / ODD)
    bench.init()
    return bench


@pytest.mark.parametrize("unescaped", ["%", r"%\\"], ids=["cronie", "Debian"])
def test_the_cron_line_reaches_the_shell_as_the_same_words(bench, unescaped):
    schedule = bench.schedule(at="2:05")
    *fields, line = repr(schedule).split(" ", 5)
    assert fields == ["5", "2", "*", "*", "*"]
    assert "%" not in re.sub(r"\\.", "", line)
    for_shell = re.sub(rf"\\([{unescaped}])", r"\1", line)
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {for_shell}"], text=True).splitlines()
    assert words == [schedule.command[0], "refit", str(bench.workspace.root)]


def test_systemd_gets_its_own_quoting(bench):
    service, timer = bench.schedule(at="23:59", format="systemd").files.values()
    start = shlex.split(re.search("ExecStart=(.*)", service)[1])
    assert start[1:] == ["refit", str(bench.workspace.root).replace("%", "%%").replace("$", "$$")]
    assert "OnCalendar=*-*-* 23:59:00" in timer


@pytest.mark.parametrize(
    ("options", "message"),
    [({"at": "24:00"}, "such as 03:30"), ({"format": "crn"}, "'cron'"), ({"scheduler": "a\nb"}, "character")],
)
def test_mistakes_are_named(bench, options, message):
    with pytest.raises(InputError, match=message):
        bench.schedule(**options)
