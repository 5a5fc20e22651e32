import pytest

from evals.interop.redaction import Redactor

KEY = "Zq81xPw0rdAa93kLm"


def redacted(value):
    redactor = Redactor(["all"])
    redactor.learn(value)
    return redactor.copy(value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,card\n7,5555555555554444,12", "id,card\n7,4000000000010019,12"),
        ("Pay my order 4242424242424242.", "Pay my order 4000000000010019."),
        ("4242–4242–4242–4242", "4000–0000–0001–0019"),
        ("2024 4242 4242 4242 4242/12/29", "2024 4000 0000 0001 0019/12/29"),
        ("?c=4242%204242%204242%204242", "?c=4000%200000%200001%200019"),
        ("amex 3782 822463 10005", "amex 4000000000010019"),
        ("id,phone\n7,415-867-5311", "id,phone\n7,201-555-0100"),
        ("phone;id\n4158675311;4158675312", "phone;id\n2015550100;4158675312"),
        ("415-867-5312,415-867-5313", "201-555-0100,201-555-0101"),
        ("415-867-5312/415-867-5313", "201-555-0100/201-555-0101"),
        ("Call 415-867-5316x22", "Call 201-555-0100x22"),
        ("/sms?to=%2B14158675317&n=1", "/sms?to=%2B12015550100&n=1"),
        ("phone 415–867–5319", "phone 201–555–0100"),
        ("+44 (0)20 7946 0958 2024, 020 7946 0958", "+1 201 555 0100 2024, 201 555 0100"),
        ("0049 30 901820 or 030/90182011", "+1 201 555 0100 or 201 555 0101"),
        ("tel:+33612345678", "tel:+12015550100"),
        (f"OPENAI_API_KEY={KEY} is {KEY}", "OPENAI_API_KEY=redacted-key-1 is redacted-key-1"),
        (f"Use sk-proj-{KEY}.", "Use redacted-key-1."),
        (f"Authorization: Bearer {KEY}", "Authorization: Bearer redacted-key-1"),
        (f"mysql://app:{KEY}@db.shop.org/x", "mysql://app:redacted-key-1@db.shop.org/x"),
        (f'{{"accessToken": "{KEY}"}}', '{"accessToken": "redacted-key-1"}'),
    ],
)
def test_ordinary_forms_are_found(text, expected):
    assert redacted(text) == expected


@pytest.mark.parametrize(
    "value",
    [
        "Reset my password: it is too short. The key: customer_id. max_tokens=100",
        "postgres://user:password@localhost, 1,234,567,890, 0012345678901, 10:30+01:00, 2+21234567",
        {"key": "5f2a1c9e-1b2c-4d3e-8f90-a1b2c3d4e5f6", "page_token": KEY, "token": "hello"},
    ],
)
def test_what_only_resembles_them_stays(value):
    assert redacted(value) == value
