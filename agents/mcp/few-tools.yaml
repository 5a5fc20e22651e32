model: local/HuggingFaceTB/SmolLM2-1.7B-Instruct
prompt: You manage meeting rooms with the tools. Afterwards, answer in one sentence.
max_steps: 5
mcp:
  - command: [python, server.py]
    scope: trial # bookings must not carry over from one trial to the next
    allow: [who_booked, book_room]
