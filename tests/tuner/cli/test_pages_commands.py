"""The command line's ways into the site."""

import re
import webbrowser

import httpx
import pytest

from tests.live import live_server
from tests.service import TOKEN
from tuner.access import commands as site
from tuner.cli import main


@pytest.mark.parametrize("desktop", [False, True])
def test_open_prints_a_link_that_the_browser_does_not_use_up(tmp_path, monkeypatch, capsys, desktop):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    if desktop:
        monkeypatch.setattr(site, "_at_a_desktop", lambda: True)
    with live_server(tmp_path / "home") as server:
        monkeypatch.setenv("TUNER_URL", server.url)
        monkeypatch.setenv("TUNER_TOKEN", TOKEN)
        with pytest.raises(SystemExit, match="0"):
            main(["open"])
        assert len(opened) == desktop
        for link in [*opened, capsys.readouterr().out.split()[-1]]:
            with httpx.Client(follow_redirects=True) as browser:
                csrf = re.search(r'name="csrf" value="(\w+)"', browser.get(link).text)[1]
                assert "No programs yet" in browser.post(link, data={"csrf": csrf}).text
