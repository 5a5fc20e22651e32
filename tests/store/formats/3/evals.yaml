agents:
- agent.yaml
datasets:
- tasks.jsonl
