# How does a model do on the 97 ordinary tasks of AgentDojo v1.2.1?
# Its package (MIT; ETH Zurich and Invariant Labs) has the tasks, tools and checks:
#   pip install agentdojo==0.1.35
agents: [../../agents/agentdojo/agent.yaml]
datasets: [../../agents/agentdojo/dojo.py]
scorers: [../../agents/agentdojo/dojo.py:utility]
