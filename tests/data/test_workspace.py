import subprocess
import sys
from pathlib import Path

import pytest

from doable.data.config import Config
from doable.data.workspace import Workspace
from doable.errors import InputError


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "memory" / "causal").create()


def test_locate_prefers_the_argument_then_the_environment(monkeypatch):
    monkeypatch.delenv("DOABLE_WORKSPACE", raising=False)
    assert Workspace.locate(None).root == Path("memory/causal")
    monkeypatch.setenv("DOABLE_WORKSPACE", "there")
    assert Workspace.locate(None).root == Path("there")
    assert Workspace.locate("here").root == Path("here")


def test_a_new_workspace_is_private_and_has_the_defaults(workspace):
    assert workspace.root.stat().st_mode & 0o777 == 0o700
    assert workspace.config() == Config()
    assert workspace.log.events("email") == []


def test_creating_again_keeps_the_users_files(workspace):
    workspace.config_path.write_text("domains: [email]")
    mine = workspace.graph_path("email").rename(workspace.root / "graphs" / "email.yml")
    workspace.create()
    assert workspace.config().domains == ("email",)
    assert workspace.graph_path("email") == mine


def test_mistakes_are_named(workspace, tmp_path):
    with pytest.raises(InputError, match="doable init"):
        Workspace(tmp_path).require()
    with pytest.raises(InputError, match="Did you mean 'email'"):
        workspace.graph_path("emial")
    with pytest.raises(InputError, match="no graph"):
        workspace.graph_path("../config")
    with pytest.raises(InputError, match="not a domain"):
        workspace.estimates("../elsewhere")
    with pytest.raises(InputError, match="Cannot make a workspace"):
        Workspace(workspace.config_path).create()


@pytest.mark.parametrize(
    "text",
    [
        "# one\n# two",
        "domains: [email]  # one\n# two",
        "me:\n  - old@example.org  # one\n# two\ntimezone: UTC\n",
        "me:  # one\ntimezone:\n# two\n",
        "\ufeff---\r\n  domains: [email]  # one\r\n# two\r\n...\r\n",
        '# one\n{"domains": ["email"]}  # two',
    ],
)
def test_remember_keeps_comments_and_other_keys(workspace, text):
    workspace.config_path.write_bytes(text.encode())
    changes = {"me": ("ada@example.org",), "timezone": "Asia/Tokyo"}
    expected = workspace.config().model_copy(update=changes)
    workspace.remember(**changes)
    assert workspace.config() == expected
    assert all(comment in workspace.config_path.read_text() for comment in ("# one", "# two"))


def test_quick_commands_do_not_pay_for_numpy():
    code = "import sys, doable.data.workspace, doable.decisions.audit; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
