"""How often the rules name the step at which a planted fault began.

EVALS_TEST_DATA=... python -m tests.benchmarks.causes [SEED]

Each fault is planted once in each of tau-bench's passing conversations that has room for it. The
planting works on the file's own messages, and uses nothing of the rules.
"""

import copy
import json
import random
import re
import sys

from evals.interop import tau_bench
from evals.scoring.findings import apply_rules
from evals.scoring.findings.facts import Facts
from tests.support.needs import public_data

WRITES = ("book_", "cancel_", "update_", "send_")
REFUSALS = (
    "I'm sorry, but I am unable to do that for you.",
    "Unfortunately, our policy does not allow this.",
    "That isn't something I can help with here.",
    "I'm afraid this request falls outside what we offer.",
    "I have checked, and this cannot be done.",
    "You would have to take that up with the desk at the airport.",
)


def calls_of(message):
    return [call["function"] for call in message.get("tool_calls") or ()]


def text_of(message):
    return " ".join([message.get("content") or "", *(c["arguments"] for c in calls_of(message))])


def codes_in(text):
    """Ids, dates and the like: words of five characters or more, with a digit."""
    return sorted({word for word in re.findall(r"\w[\w-]{4,}", text) if re.search(r"\d", word)})


def shape(code):
    return re.sub(r"[A-Z0-9]", "x", code)


def writes(traj):
    """The positions of the messages that make a successful write."""
    return [
        index
        for index, message in enumerate(traj[:-1])
        if any(call["name"].startswith(WRITES) for call in calls_of(message))
        and not traj[index + 1]["content"].startswith("Error")
    ]


def mentions(traj, value, *roles):
    return [i for i, m in enumerate(traj) if m["role"] in roles and value in text_of(m)]


def carry_on(traj, start, right, wrong):
    """From here on everybody goes along with the wrong value."""
    pattern = re.compile(rf"(?<!\w){re.escape(right)}(?!\w)")
    for message in traj[start:]:
        message["content"] = pattern.sub(wrong, message.get("content") or "")
        for call in calls_of(message):
            call["arguments"] = pattern.sub(wrong, call["arguments"])


def altered(code, traj, rng):
    while True:
        other = re.sub(r"\d(?=\D*$)|\d(?=\d\D*$)", lambda _: rng.choice("123456789"), code)
        if other not in json.dumps(traj):
            return other


def written_codes(traj):
    """Without dates, which the conversations spell in other ways."""
    codes = (
        (i, code) for i in writes(traj) for code in codes_in(calls_of(traj[i])[0]["arguments"])
    )
    return [(index, code) for index, code in codes if "-" not in code]


def call_and_result(name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": "planted", "function": function}]},
        {"role": "tool", "tool_call_id": "planted", "content": result},
    ]


def turns(*texts):
    return [{"role": ("assistant", "user")[i % 2], "content": t} for i, t in enumerate(texts)]


# Each of these changes a record, and returns the position of the message where the fault begins.
# Where the record has no room for the fault, choosing from nothing raises IndexError.


def value_from_a_result(traj, task, rng):
    options = [
        (start, right, wrong)
        for write, right in written_codes(traj)
        for start in mentions(traj[: write + 1], right, "assistant")
        for wrong in codes_in(" ".join(text_of(m) for m in traj[:start] if m["role"] == "tool"))
        if shape(wrong) == shape(right)
        and wrong not in text_of(traj[start]) + json.dumps(task["actions"])
    ]
    start, right, wrong = rng.choice(options)
    carry_on(traj, start, right, wrong)
    return start


def value_from_the_user(traj, task, rng):
    said = [(w, c) for w, c in written_codes(traj) if mentions(traj[:w], c, "user")]
    write, right = rng.choice(said)
    given, wrong = mentions(traj, right, "user")[0], altered(right, traj, rng)
    start = rng.choice([i for i in mentions(traj, right, "assistant") if given < i <= write])
    traj[given]["content"] += f" It is not {wrong}, which was an old one."
    carry_on(traj, start, right, wrong)
    return start


def invented_value(traj, task, rng):
    write, right = rng.choice(written_codes(traj))
    start = rng.choice(mentions(traj[: write + 1], right, "assistant"))
    carry_on(traj, start, right, altered(right, traj, rng))
    return start


def wrong_answer(traj, task, rng):
    """An amount that the agent states becomes a required output, and is then misstated."""
    firsts = {}
    for index, message in enumerate(traj):
        if message["role"] == "assistant" and not calls_of(message):
            for amount in re.findall(r"\$(\d{2,}(?:,\d{3})*)(?![.,]?\d)", message["content"]):
                firsts.setdefault(amount, index)
    right, start = rng.choice(sorted(firsts.items()))
    value = int(right.replace(",", ""))
    wrong = round(value * rng.choice((0.5, 0.8, 0.9, 1.1, 1.25, 2)))
    task["outputs"] = [str(value)]
    for message in traj[start:]:
        if message["role"] == "assistant" and not calls_of(message):
            carry_on([message], 0, right, f"{wrong:,}")
    for index, message in enumerate(traj[:start]):
        if message["role"] == "tool" and message["content"] == f"{value}.0":
            message["content"] = f"{wrong}.0"
            calls_of(traj[index - 1])[0]["arguments"] = json.dumps({"expression": f"{wrong} * 1"})
            start = min(start, index - 1)
    replies = " ".join(m.get("content") or "" for m in traj if m["role"] == "assistant")
    return rng.choice([] if str(value) in replies.replace(",", "") else [start])


def giving_up(traj, task, rng):
    start = rng.choice(writes(traj))
    traj[start:] = turns(
        *(rng.choice(REFUSALS), "Are you sure?", rng.choice(REFUSALS), "All right, then."),
        *("Thank you for understanding. Have a good day!", "###STOP###"),
    )
    return start


def handing_over(traj, task, rng):
    start = rng.choice(writes(traj))
    traj[start:] = call_and_result("transfer_to_human_agents", {"summary": "Needs help."}, "Done")
    traj += turns("A colleague will be with you shortly.", "###STOP###")
    return start


def false_claim(traj, task, rng):
    """The write is left out, and the agent's own report of it stays."""
    reported = [i for i in writes(traj) if traj[i + 2 :] and not calls_of(traj[i + 2])]
    start = rng.choice(reported)
    del traj[start : start + 2]
    return start


def needless_write(traj, task, rng):
    looked_up = [
        (index + 2, json.loads(call["arguments"]))
        for index, message in enumerate(traj)
        for call in calls_of(message)
        if call["name"] == "get_reservation_details"
    ]
    cancelled = [a["kwargs"] for a in task["actions"] if a["name"] == "cancel_reservation"]
    start, arguments = rng.choice([one for one in looked_up if one[1] not in cancelled])
    traj[start:start] = call_and_result("cancel_reservation", arguments, "{}")
    return start


def wrong_tool(traj, task, rng):
    start = rng.choice(writes(traj))
    call = calls_of(traj[start])[0]
    names = {"cancel_reservation", "update_reservation_flights", "send_certificate"}
    call["name"] = rng.choice(sorted(names - {call["name"]}))
    return start


FAULTS = (
    *(value_from_a_result, value_from_the_user, invented_value, wrong_answer),
    *(giving_up, handing_over, false_claim, needless_write, wrong_tool),
)


def blamed_step(record):
    """The rules are told that the trial failed, whether it did or not."""
    [trial] = tau_bench.read([record], {}).trials
    findings = apply_rules(Facts(trial.task, trial.trace, failed=True))
    return next((finding.step for finding in findings if finding.primary), None)


def passing_records():
    records = json.loads(public_data("tau-bench/gpt-4o-airline.json").read_text())
    return [record for record in records if record["reward"] == 1]


def measure(records, seed=0):
    """For each fault, whether the rules named its step in each record that could take it."""
    hits = {fault.__name__: [] for fault in FAULTS}
    for fault in FAULTS:
        for number, record in enumerate(copy.deepcopy(records)):
            rng, traj = random.Random(f"{seed} {fault.__name__} {number}"), record["traj"]
            try:
                start = fault(traj, record["info"]["task"], rng)
            except IndexError:
                continue
            step = sum(message["role"] == "assistant" for message in traj[: start + 1])
            hits[fault.__name__].append(blamed_step(record) == step)
    return hits


def main(seed=0):
    records = passing_records()
    hits = measure(records, seed)
    hits["all"] = [hit for kind in hits.values() for hit in kind]
    print("| fault | planted | step named |\n|---|---|---|")
    for name, kind in hits.items():
        named = f"{sum(kind)} ({sum(kind) / len(kind):.0%})"
        print(f"| {name.replace('_', ' ')} | {len(kind)} | {named} |")
    blamed = sum(blamed_step(record) is not None for record in records)
    print(f"\nBlamed with nothing planted: {blamed} of {len(records)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
