# Is an agent worth its cost, next to a fixed chain and a workflow that code routes?
agents:
  - ../../agents/architectures/chain.yaml
  - ../../agents/architectures/workflow.yaml
  - ../../agents/architectures/agent.yaml
datasets: [../../datasets/architectures.jsonl] # invented tasks, model-labelled
