import json
from urllib.parse import quote, quote_plus

import pytest

from evals.config.migration import upgrade_agent
from evals.secrets import HIDDEN, environment_secrets, hide_in_error, without_secrets

KEY = "Zq81xPw0rdAa93kLm"


@pytest.mark.parametrize(
    "settings",
    [
        {"env": {"PGPASSWORD": "hunter", "GITHUB_PAT": "hunter", "clientSecret": "hunter"}},
        {"env": {"DB": "postgres://app:hunter@db/shop", "R": "redis://:hunter/2@db"}},
        {"env": {"DB": "Server=db;Password=hunter;", "J": '{"apiKey": "hunter"}'}},
        {"env": {"INNOCENT": KEY, "HOOK": f"https://hooks.example.com/services/{KEY}"}},
        {"command": ["a", "--api-key", "hunter", "--token=hunter two", KEY, "-u", "me:hunter"]},
        {"command": ["curl", "-H", "Authorization: Basic hunter", "-H", "Cookie: a=b; c=hunter"]},
        {"command": ["sh", "-c", f"X={KEY} MY_TOKEN=hunter prog --password 'a hunter'"]},
        {"body": {"accessToken": "hunter", "credentials": {"a": "hunter"}, "b": [{"c": KEY}]}},
        {"headers": {"X-Anything": "hunter"}, "url": "https://example.com/a?code=hunter"},
        {"params": {"extra_body": {"servers": [{"authorization_token": "hunter"}]}}},
        {"params": {"vars": [{"name": "API_KEY", "value": "hunter"}]}},
        {"mcp": [{"url": f"https://example.com/{KEY}/mcp"}]},
        {"prompt": f"Send {KEY} along.", "env": {"SHOP_TOKEN": KEY}},
        f"Call the API with api_key={KEY}, or with ghp_{KEY}.",
    ],
)
def test_credentials_are_hidden(settings):
    hidden = without_secrets(settings)
    assert KEY not in str(hidden) and "hunter" not in str(hidden)
    assert without_secrets(hidden) == hidden


@pytest.mark.parametrize(
    "settings",
    [
        {"env": {"LOG_LEVEL": "debug", "SORT_KEY": "name", "MAX_TOKENS": "9", "USE_AUTH": "yes"}},
        {"env": {"M": "claude-sonnet-4-20250514", "N": "Qwen/Qwen2.5-7B-Instruct-Q4_K_M"}},
        {"env": {"PROMPT": "prompts/v2-3f9a8b7c.md", "API_KEY": "{key}", "U": "{base_url}/v1"}},
        {"command": ["python", "a.py", "--no-auth", "b", "--max-tokens", "5", "--key", "id"]},
        {"body": {"input": "{input}", "key": "customer_id", "system": "Password: ask for it."}},
        {"headers": {"X-Session": "{trial}", "Authorization": "Bearer {token}"}},
        {"params": {"max_tokens": 5, "s": {"properties": {"password": {"type": "string"}}}}},
        {"tool_effects": {"reset_password": "write"}, "api_key_env": "SHOP_API_KEY"},
        {"runs": {"env": {"code": {"commit": "9f8e7d6c" * 5, "files": {"token": "9f8e7d6c" * 2}}}}},
        "Write postgres://user:password@host, Bearer YOUR_TOKEN or sk-xxxxxxxxxxxxxxxxxxxx.",
    ],
)
def test_honest_values_stay(settings):
    assert without_secrets(settings) == settings


def test_a_known_value_is_hidden_however_it_is_escaped():
    secret = 'pä"ss\\ w/0rd\n9Lm2Qw8Rt5'
    twice = json.dumps(json.dumps(secret, ensure_ascii=False))
    for text in (json.dumps(secret), twice, quote(secret, safe=""), quote_plus(secret)):
        assert without_secrets(text, [secret]).strip('\\"') == HIDDEN
        assert hide_in_error(text, [secret]).strip('\\"') == HIDDEN


def test_a_plain_password_is_hidden_in_its_url_alone(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:postgres@db/shop")
    monkeypatch.setenv("PGPASSWORD", "postgres")
    assert "postgres" not in environment_secrets()
    assert without_secrets("postgres is at app:postgres@db") == f"postgres is at {HIDDEN}db"


def test_only_the_marks_of_earlier_releases_stand_for_plain_values():
    stored = {"headers": {"X-Session": HIDDEN}, "env": {"SORT_KEY": HIDDEN, "MODE": HIDDEN}}
    today = {"headers": {"X-Session": "{trial}"}, "env": {"SORT_KEY": "name", "MODE": "fast"}}
    assert upgrade_agent(stored, today) == today | {"env": {"SORT_KEY": "name", "MODE": HIDDEN}}
