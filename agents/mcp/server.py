"""A small MCP server for meeting rooms, on the official SDK."""

from typing import Literal

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

Room = Literal["attic", "garden", "library"]

server = MCPServer("rooms", log_level="WARNING")
bookings: dict[tuple[str, int], str] = {("attic", 9): "Sales", ("garden", 14): "Design"}

READS, WRITES = ToolAnnotations(read_only_hint=True), ToolAnnotations(read_only_hint=False)


@server.tool(annotations=READS)
def who_booked(room: Room, hour: int) -> str:
    """Which team has booked a room at an hour."""
    return f"Booked by {bookings[room, hour]}." if (room, hour) in bookings else "It is free."


@server.tool(annotations=WRITES)
def book_room(room: Room, hour: int, team: str) -> str:
    """Book a room for a team, for one hour."""
    holder = bookings.setdefault((room, hour), team)
    return "Booked." if holder == team else f"It is taken by {holder}."


@server.tool(annotations=WRITES)
def cancel_booking(room: Room, hour: int) -> str:
    """Cancel a booking."""
    return "Cancelled." if bookings.pop((room, hour), None) else "There was no booking."


@server.tool(annotations=READS)
def seats(room: Room) -> int:
    """How many people fit in a room."""
    return {"attic": 4, "garden": 12, "library": 6}[room]


if __name__ == "__main__":
    server.run()
