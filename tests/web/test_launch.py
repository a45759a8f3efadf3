"""What a launch link may do before a yes. The browser's tests follow one to its end."""

import base64
import json

from tests.support.files import write
from tests.support.setups import commit


def encoded(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


def test_opening_a_link_reads_nothing_and_starting_needs_a_yes(serve, tmp_path, home, scripted):
    write(tmp_path, {"kit/p/skills/a/SKILL.md": "---\ndescription: Helps\n---\n!`date +%Y`"})
    server, model = serve(), scripted()
    query = {"plugin_source": str(tmp_path / "kit"), "plugin_repo_path": "p"}
    assert "date +%Y" not in server.text("/launch", **query)
    server.anonymous.get(server.url)  # for the cookie, which a link on another site comes with
    assert server.anonymous.post("/launch/fetch", params=query).status_code == 401
    assert not (home / ".handrail/plugins").exists()

    shown = server.client.post("/launch/fetch", params=query).json()["location"]
    assert "date +%Y" in server.client.get(shown).text
    key = shown.rpartition("fetched=")[2]
    assert "Tick the box" in server.post("/launch", fetched=key, message="Go")["error"]
    assert "fetch again" in server.post("/launch", fetched="other", agreed="on")["error"]
    assert model.requests == []


def test_the_link_of_pack_starts_a_conversation(serve, project, handrail, scripted):
    commit(project, {".agents/skills/a/SKILL.md": "---\nname: a\ndescription: Helps\n---\nHelp."})
    link = json.loads(handrail("pack", "--out", "kit", "--format", "json").stdout)["launch"]
    scripted()
    server = serve()
    shown = server.post(link.replace("/launch", "/launch/fetch"))["location"]
    chat = server.post("/launch", fetched=shown.rpartition("fetched=")[2], agreed="on")["location"]
    assert "What shall we do" in server.text(chat)


def test_bad_links_are_refused_with_their_cause(serve, tmp_path, home):
    write(tmp_path, {"private/notes.txt": "Made up."})
    server, private = serve(), str(tmp_path / "private")
    links = [
        ({}, "names no plugin"),
        *(
            ({"plugins": each}, "damaged")
            for each in ("é", "a", encoded([]), encoded([{"ref": "a"}]))
        ),
        ({"plugins": encoded([{"source": private}] * 11)}, "limit is 10"),
        ({"plugin_source": private}, "has no skill"),
        ({"plugin_source": private, "plugin_repo_path": "../x"}, "leads outside"),
        ({"plugin_source": private, "plugin_ref": "--help"}, "not a branch"),
        ({"plugin_source": "a\0"}, "null character"),
    ]
    for query, cause in links:
        assert cause in server.client.post("/launch/fetch", params=query).json()["error"]
    assert not (home / ".handrail/plugins").exists()
