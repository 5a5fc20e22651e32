# Does an example exchange in the prompt help a small model to use its tools?
agents: [agents/desk/agent.yaml]
datasets: [datasets/desk.jsonl]
matrix:
  prompt_file: [agents/desk/brief.md, agents/desk/guided.md]
