model: local/HuggingFaceTB/SmolLM2-1.7B-Instruct
entry: designs.py:chain
tools: [tools.py]
