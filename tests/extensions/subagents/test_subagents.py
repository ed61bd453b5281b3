from scripted import call, stall


def agent(ws, name, header):
    (ws / f"{name}.agent").write_text(f"---\n{header}\n---\nYou are {name}.")


def names(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def test_a_child_gets_a_fresh_context_and_only_its_answer_comes_back(tyke, server, ws):
    agent(ws, "boss", "tools: []\nagents: [critic]")
    server.script(call("critic", task="Judge this."), "Too long.", "It is too long.")
    assert tyke("boss", "my essay").stdout == "It is too long.\n"
    first, child, last = server.requests
    assert names(first) == ["critic"] and "my essay" not in str(child)
    assert last["messages"][-1]["content"] == "Too long."


def test_a_child_has_no_tool_host_or_mode_beyond_its_parents(tyke, server, ws):
    agent(ws, "boss", "tools: [write_file, fetch_url]\nallow_hosts: [a.test]\nagents: [kid]")
    agent(ws, "kid", "name: kid")
    server.script(
        call("kid", task="t"),
        call("fetch_url", url=server.url),
        call("write_file", path="a", content="x"),
    )
    done = tyke("boss", "go", "--allow-host", "127.0.0.1")
    assert names(server.requests[1]) == ["write_file", "fetch_url"]
    assert "allow_hosts" in server.requests[2]["messages"][-1]["content"]
    assert done.returncode == 3 and "+x" in done.stderr and not (ws / "a").exists()


def test_parent_and_child_share_one_undo_step(tyke, server, ws):
    agent(ws, "boss", "agents: [kid]")
    agent(ws, "kid", "name: kid")
    write = [call("write_file", path=name, content="x") for name in "ab"]
    server.script(write[0], call("kid", task="t"), write[1], "ok", "ok")
    assert "Changed: a, b" in tyke("boss", "go", "-y").stderr
    tyke("undo")
    assert not (ws / "a").exists() and not (ws / "b").exists()


def test_a_child_spends_its_parents_turns_and_time(tyke, server, ws):
    agent(ws, "boss", "agents: [kid]")
    agent(ws, "kid", "name: kid")
    server.script(call("kid", task="t"), *(call("calc", expression=n) for n in "12"))
    assert tyke("boss", "go", "--max-turns", 3).returncode == 4 and len(server.requests) == 3
    server.script(call("kid", task="t"), stall())
    assert tyke("boss", "go", "--timeout", 2).returncode == 4


def test_circles_and_deep_chains_are_refused_before_any_request(tyke, server, ws):
    for name, child in zip("abcdexy", ["b", "c", "d", "e", "", "y", "x"], strict=True):
        agent(ws, name, f"agents: [{child}]")
    assert "x → y → x" in tyke("x", "go").stderr
    assert "more than 3 deep" in tyke("a", "go").stderr and not server.requests
