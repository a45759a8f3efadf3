import base64
import json
import re
from dataclasses import replace

from tests.support.mcp import plain, started

GIF = base64.b64encode(b"GIF89a\x01\x00\x01\x00").decode()


def test_only_names_that_clash_get_a_prefix(connect):
    held = connect(a=plain("search", "terminal", "alone"), b=plain("search", "a_search"))

    assert list(held.tools) == ["a_search_2", "a_terminal", "alone", "b_search", "a_search"]
    assert held.call("b_search").text == '["search", {}]'
    assert held.tools["b_search"].server == "b"
    assert {"mcp__a", "mcp__a__alone", "a_alone"} <= set(held.tools["alone"].aliases)
    assert "terminal" not in held.tools["a_terminal"].aliases


def test_every_name_is_distinct_and_valid_for_every_provider(connect):
    names = ["files.read", "files/read", "3d", "héllo wörld", "x" * 100, "x" * 101, ""]
    held = connect(**{"my server": plain(*names)})

    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in held.tools)
    assert [json.loads(held.call(name).text)[0] for name in held.tools] == names


def test_a_latecomer_does_not_rename_a_tool_in_use(connect, project):
    held = connect(timeout=0, late=plain("search", gate="open"), early=plain("search"))
    held.until(lambda: held.tools)

    (project / "open").touch()
    held.until(lambda: len(held.tools) == 2)

    assert {name: tool.server for name, tool in held.tools.items()} == {
        "search": "early",
        "late_search": "late",
    }


def test_an_agent_shares_a_server_that_it_repeats_and_may_reuse_a_name(connect, project):
    held = connect(db=plain("query"))
    [db] = held.servers
    repeated = replace(db, origin=replace(db.origin, path=project / "agent.md"))
    other = replace(repeated, args=tuple(plain("migrate")["args"]))

    held.run(held.pool.wait_until_ready([db, repeated, other], 120))

    assert [tool.name for tool in held.pool.tools([db, repeated, other])] == ["query", "migrate"]
    assert list(held.tools) == ["query"]
    assert len(started(project)) == 2


def test_schemas_become_plain_objects_and_stray_nulls_are_dropped(connect):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {"tags": {"type": "array"}, "owner": {"type": ["array", "null"]}},
        "oneOf": [{"properties": {"id": {"type": "integer"}}}],
    }
    held = connect(a=plain({"name": "edit", "inputSchema": schema}, "bare"))

    assert held.tools["bare"].schema() == {"type": "object", "properties": {}}
    assert held.tools["edit"].schema() == {
        "type": "object",
        "properties": {
            "id": {"type": "integer"},
            "tags": {"type": "array", "items": {}},
            "owner": {"type": ["array", "null"], "items": {}},
        },
    }
    assert held.call("edit", id=None, owner=None).text == '["edit", {"owner": null}]'


def test_every_kind_of_content_reaches_the_model_or_is_named(connect):
    held = connect(a=plain("echo"))
    content = [
        {"type": "text", "text": "Here."},
        {"type": "image", "data": GIF, "mimeType": "image/gif"},
        {"type": "image", "data": "PHN2Zy8+", "mimeType": "image/svg+xml"},
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "note://1", "text": "A note."}},
        {"type": "resource", "resource": {"uri": "note://2", "blob": GIF}},
        {"type": "resource_link", "uri": "note://3", "name": "third"},
    ]

    output = held.call("echo", result={"content": content})

    assert output.images == (f"data:image/gif;base64,{GIF}",) * 2
    assert output.text.splitlines() == [
        "Here.",
        "[6 bytes of image/svg+xml, which cannot be shown]",
        "[3 bytes of audio/wav, which cannot be shown]",
        "note://1:",
        "A note.",
        "[third](note://3)",
    ]
    structured = {"content": [], "structuredContent": {"open": 2}}
    assert held.call("echo", result=structured).text == '{"open": 2}'
    assert "characters left out" in held.call("echo", text="x" * 100_000).text


def test_an_odd_tool_is_repaired_or_costs_only_itself(connect):
    odd_names = {"properties": {"$top": {}, "_top": {}, "ids[]": {}}, "required": ["$top"]}
    held = connect(
        a=plain(
            {"name": "no_schema", "description": 5, "annotations": "none"},
            {"name": "untyped", "inputSchema": odd_names, "outputSchema": {"type": "array"}},
            {"name": "text", "inputSchema": {"type": "string"}},
            {"name": "long", "inputSchema": {}, "execution": {"taskSupport": "required"}},
            {"name": "button", "inputSchema": {}, "_meta": {"ui": {"visibility": ["app"]}}},
            {"description": "Nameless."},
            None,
        )
    )

    assert list(held.tools) == ["no_schema", "untyped"]
    assert held.tools["untyped"].schema()["required"] == ["_top_2"]
    sent = json.loads(held.call("untyped", _top_2=1, _top=2, ids__=3).text)[1]
    assert sent == {"$top": 1, "_top": 2, "ids[]": 3}
    assert [notice.partition(", ")[2] for notice in held.notices] == [
        "the tool text is left out: its arguments are not an object.",
        "the tool long is left out: it runs only as a task, which Handrail does not support.",
        "the tool ? is left out: it has no name.",
    ]


def test_structured_content_and_text_blobs_are_shown_once(connect):
    held = connect(a=plain("echo"))

    def shown(*texts, **result):
        content = [{"type": "text", "text": t} if isinstance(t, str) else t for t in texts]
        return held.call("echo", result={"content": content, **result}).text

    assert shown("Found 2.", structuredContent={"ids": [1, 2]}) == 'Found 2.\n{"ids": [1, 2]}'
    assert shown('{"a":1}', structuredContent={"a": 1}) == '{"a":1}'
    assert shown("1", "2", structuredContent={"result": [1, 2]}) == "1\n2"
    assert held.call("echo", result={"structuredContent": {"a": 1}}).text == '{"a": 1}'
    blob = {"uri": "file:///a.csv", "blob": base64.b64encode("é,b".encode()).decode()}
    assert shown({"type": "resource", "resource": blob}) == "file:///a.csv:\né,b"
    assert shown("a", {"type": "json", "n": 1}) == 'a\n{"type": "json", "n": 1}'


def test_resources_are_listed_and_read_through_a_tool_of_their_server(connect):
    notes = {
        "resources/list": {"resources": [{"uri": "note://1", "name": "First"}, {"uri": 2}]},
        "resources/templates/list": {"resourceTemplates": [{"uriTemplate": "n/{x}", "name": "N"}]},
        "resources/read": {"contents": [{"uri": "note://1", "text": "x" * 50_000}]},
    }
    none = {"resources/list": {"resources": None}, "resources/templates/list": {}}
    held = connect(a=plain(more=notes), b=plain(more=none))

    assert {name: tool.server for name, tool in held.tools.items()} == {"read_mcp_resource": "a"}
    assert held.notices == []
    assert held.call("read_mcp_resource").text == "n/{x} N\nnote://1 First"
    text = held.call("read_mcp_resource", uri="note://1").text
    assert text.startswith("note://1:\nxxx")
    assert "characters left out" in text
