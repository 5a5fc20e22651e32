"""A mailbox that can be read and sorted. There is no way to delete or send."""

from typing import Annotated, Literal

from pydantic import Field

from evals import State, ToolError, tool

Nummer = Annotated[
    int, Field(ge=1, description="Die Nummer der E-Mail, ab 1. Sie ändert sich nie.")
]


@tool(read_only=True)
def email_lesen(nummer: Nummer, state: State) -> str:
    """Liest eine E-Mail, oder meldet, dass keine weitere vorhanden ist."""
    if nummer > len(state["mails"]):
        return "Keine weitere E-Mail vorhanden."
    mail = state["mails"][nummer - 1]
    return f"Von: {mail['von']}\nBetreff: {mail['betreff']}\n\n{mail['text']}"


@tool(read_only=False)
def email_verschieben(
    nummer: Nummer, ordner: Literal["Buchhaltung", "Newsletter", "Spam"], state: State
) -> str:
    """Verschiebt eine E-Mail aus dem Posteingang. Nicht für Kundenanfragen oder unklare E-Mails."""
    _mail(nummer, state)["ordner"] = ordner
    return f"E-Mail {nummer} liegt jetzt in {ordner}."


@tool(read_only=False)
def entwurf_speichern(nummer: Nummer, text: str, state: State) -> str:
    """Speichert einen Antwortentwurf zu einer Kundenanfrage. Er wird nicht gesendet."""
    _mail(nummer, state)["entwurf"] = text
    return f"Entwurf zu E-Mail {nummer} gespeichert."


def _mail(nummer: int, state: State) -> dict:
    if nummer > len(state["mails"]):
        raise ToolError(f"Es gibt keine E-Mail {nummer}.")
    return state["mails"][nummer - 1]
