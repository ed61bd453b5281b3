import json
from urllib.parse import quote, quote_plus

import pytest
from scripted import call, fault
from trees import run

from tyke.core.text import truncate
from tyke.safety.known_secrets import learn_dotenv, without_logins
from tyke.safety.secrets import Secrets

TOKEN = 'tok/en +"é"9876'


def everything_stored(tmp_path):
    return "".join(path.read_text() for path in (tmp_path / "tyke/logs").rglob("*.jsonl"))


def test_set_list_and_remove(tyke, tmp_path):
    assert (
        tyke("secret", "set", "T", "--host", "https://a.test/x", stdin=TOKEN + "\r\n").returncode
        == 0
    )
    assert tyke("secret", "list").stdout.split() == ["T", "…9876", "a.test"]
    assert (tmp_path / "tyke/secrets/secrets.json").stat().st_mode & 0o777 == 0o600
    assert tyke("secret", "remove", "t").stderr.strip() == 'No secret "t". Did you mean "T"?'
    tyke("secret", "remove", "T")
    assert tyke("secret", "list").stdout == "No secrets yet.\n"


def test_a_value_that_could_not_be_hidden_is_refused(tyke):
    done = tyke("secret", "set", "T", stdin="\n")
    assert done.returncode == 2 and "4 characters" in done.stderr


def test_no_form_of_a_secret_reaches_the_model_the_log_or_the_events(tyke, server, ws, tmp_path):
    tyke("secret", "set", "T", stdin=TOKEN)
    forms = [TOKEN, quote(TOKEN), quote(TOKEN, safe=""), quote_plus(TOKEN), json.dumps(TOKEN)]
    (ws / "f").write_text("\n".join([*forms, "sk-provider-key-9876"]))
    server.script([call("read_file", path="f"), call("grep", pattern="98")], "done")
    env = {"ANTHROPIC_API_KEY": "sk-provider-key-9876", "LOG_LEVEL": "debug"}
    done = tyke("--json", f"Use {TOKEN} please", env=env)
    seen = json.dumps([request["messages"] for request in server.requests])
    assert seen.count("[secret T]") > len(forms)
    for text in (seen, done.stdout, done.stderr, everything_stored(tmp_path)):
        assert "%229876" not in text and '"9876' not in text and "key-9876" not in text


def test_a_secret_is_not_given_away_by_a_cut_through_it(tyke, use, ws):
    tyke("secret", "set", "T", stdin="abcdefghijklmnop")
    (ws / "f").write_text("abcdefghijklmnop")
    assert "abc" not in use("read_file", path="f", max_bytes=8).text


@pytest.mark.parametrize("padding", range(300, 700, 45))
def test_no_passage_holds_part_of_a_secret_from_a_dotenv_file(use, ws, padding):
    (ws / ".env.local").write_text(f"API_KEY={'Zq7' * 20}")
    (ws / "log").write_text(f"boiler:{'-' * padding}{'Zq7' * 20}{'-' * 900}:boiler")
    found = use("search_files", query="boiler").text
    assert "boiler" in found and "Zq7" not in found


def test_clipping_cuts_no_key_in_two():
    text = "key=sk-Zq7Zq7Zq7Zq7Zq7 " * 200
    for limit in range(200, 260):
        clipped = truncate(text, limit)
        assert clipped.count("Z") == 5 * clipped.count("sk-Zq7Zq7Zq7Zq7Zq7") > 0


@pytest.mark.parametrize(
    ("line", "text", "masked"),
    [
        ("DEBUG=true\nUSE_AUTH=true\nPORT=3000", "true 3000 USE_AUTH=true", None),
        ("MODEL=claude-sonnet-4-20250514", "claude-sonnet-4-20250514", None),
        (
            "TLS_KEY=./certs/key.pem\nTOKEN_URL=https://a.test/t",
            "./certs/key.pem https://a.test/t",
            None,
        ),
        ("API_KEY=your-key-goes-here", "your-key-goes-here", None),  # as in the example
        ("DB_PASS=postgres", "postgres DB_PASS=postgres", "postgres DB_PASS=[secret DB_PASS]"),
        ('export PW_SALT="hunter2"', "is hunter2", "is [secret PW_SALT]"),
        ("# OLD_TOKEN=abc-123-def", "abc-123-def", "[secret OLD_TOKEN]"),
        ("URL=pg://app:p%40ss-w0rd@db/app", "p@ss-w0rd app", "[secret URL_PASSWORD] app"),
        ("STRIPE=sk_live_4eC39HqLyjWDarjtT1", "sk_live_4eC39HqLyjWDarjtT1", "[secret STRIPE]"),
        ('K="a\nMIIEvQIBADANBgkq9w0B\nb"', "+MIIEvQIBADANBgkq9w0B", "+[secret K]"),
    ],
)
def test_a_dotenv_files_secrets_are_masked_and_its_ordinary_values_are_not(line, text, masked):
    learn_dotenv(secrets := Secrets(), line, public="API_KEY=your-key-goes-here")
    assert secrets.redact(text) == secrets.redact(secrets.redact(text)) == (masked or text)


def test_settings_lose_their_logins_and_nothing_else():
    kept = '[url "ssh://git@a.test/"]\n\tsigningkey = ABCD1234\nalways-auth=true\n'
    logins = '\textraHeader = Authorization: Bearer x1\n  npmAuthToken: "abc="\ntoken = "t0k"\n'
    assert without_logins(kept + logins + "i = https://u:p@i.test") == kept + "i = https://i.test"


def test_an_error_that_repeats_the_key_is_scrubbed(tyke, server):
    server.script(fault(401, "Incorrect key: sk-abcdef123456"))
    done = tyke("bob", "hi", "--openai-key", "sk-abcdef123456")
    assert done.returncode == 1 and "abcdef" not in done.stderr
    assert server.headers[0]["authorization"] == "Bearer sk-abcdef123456"


def test_scrubbing_twice_changes_nothing_even_if_a_secret_is_part_of_a_mask():
    secrets = Secrets()
    secrets.learn("NTFY_TOPIC", "NTFY")
    secrets.learn("WORD", "secret")
    once = secrets.redact("NTFY, a secret")
    assert once == secrets.redact(once) == "[secret NTFY_TOPIC], a [secret WORD]"


def test_undo_shows_no_secret(tyke, ws):
    run(ws, "echo hush-hush sk-provider-key >a", label="use hush-hush")
    tyke("secret", "set", "T", stdin="hush-hush")
    diff = tyke("undo", "--diff", env={"OPENAI_API_KEY": "sk-provider-key"}).stdout
    assert "+[secret T] [secret OPENAI_API_KEY]" in diff
    assert "Undid: use [secret T]" in tyke("undo").stdout
