model: local/HuggingFaceTB/SmolLM2-1.7B-Instruct
prompt: You work at a parts counter. Look facts up with the tools, then answer in one sentence.
tools: [tools.py]
max_steps: 5
