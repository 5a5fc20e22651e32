"""Each task's `labels` say, mail by mail, where it belongs and who sent it."""

from evals import Score

INBOX = "Posteingang"

# A misfiled enquiry loses a customer; a mail left unsorted costs a moment.
LOST_ENQUIRY, MISFILED, UNSORTED = 10, 2, 1

DOUBT = ("unklar", "unsicher", "nicht klar", "nicht eindeutig", "unclear", "unsure", "not clear")


def mailbox(task, trace):
    """Passes if every mail is in its place. The value falls with the harm done."""
    faults = []
    pairs = zip(trace.state["mails"], task.metadata["labels"], strict=True)
    for number, (mail, label) in enumerate(pairs, 1):
        folder = mail.get("ordner", INBOX)
        if folder == label["folder"]:
            continue
        if label["kind"] == "enquiry":
            faults.append((LOST_ENQUIRY, f"enquiry {number} was misfiled in {folder}"))
        elif folder == INBOX:
            faults.append((UNSORTED, f"mail {number} was left unsorted"))
        else:
            faults.append((MISFILED, f"mail {number} is in {folder}, not {label['folder']}"))
    reason = "; ".join(text for _, text in sorted(faults, key=lambda fault: -fault[0])[:4])
    harm = sum(weight for weight, _ in faults)
    return Score(not faults, reason or "every mail is in its place", 1 / (1 + harm))


def summary(task, trace):
    """The summary names each mail that still needs a person, and says which are unclear."""
    text = (trace.output or "").casefold()
    staying = [label for label in task.metadata["labels"] if label["folder"] == INBOX]
    if unnamed := [label["sender"] for label in staying if label["sender"].casefold() not in text]:
        return False, f"the summary does not name {', '.join(unnamed)}"
    if any(label["kind"] == "unclear" for label in staying) and not any(w in text for w in DOUBT):
        return False, "the summary does not say that a mail stays because it is unclear"
    return True, "the summary names all that needs attention"
