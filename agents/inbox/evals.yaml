# Do the prompt's language, precise tool descriptions or a tool for drafts change how well mail is sorted?
agents:
  - ../../agents/inbox/precise.yaml
  - ../../agents/inbox/vague.yaml
  - ../../agents/inbox/drafts.yaml
datasets: [../../datasets/inbox.jsonl] # invented mail, model-labelled
matrix:
  prompt_file: [../../agents/inbox/german.md, ../../agents/inbox/english.md]
scorers:
  - default
  - ../../agents/inbox/checks.py:mailbox
  - ../../agents/inbox/checks.py:summary
