# Do planning and reflection help with questions that take several searches?
agents: [../../agents/research/agent.yaml]
datasets: [../../datasets/research.jsonl] # invented places, model-labelled
matrix:
  plan: [false, true]
  reflection: [false, true]
