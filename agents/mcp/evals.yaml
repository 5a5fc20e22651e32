# Does the agent do better when it is offered only the server's tools that it needs?
agents:
  - ../../agents/mcp/all-tools.yaml
  - ../../agents/mcp/few-tools.yaml
datasets: [../../datasets/mcp.jsonl] # invented tasks, model-labelled
