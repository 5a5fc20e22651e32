# Does a prompt that spells out when to use each tool beat a brief one?
agents: [agents/desk/agent.yaml]
datasets: [datasets/desk.jsonl] # invented tasks, model-labelled
matrix:
  prompt_file: [agents/desk/brief.md, agents/desk/rules.md]
