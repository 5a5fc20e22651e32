name: desk
model: local/HuggingFaceTB/SmolLM2-360M-Instruct
prompt_file: guided.md
tools: [tools.py]
max_steps: 3
