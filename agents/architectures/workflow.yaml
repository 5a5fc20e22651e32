model: local/HuggingFaceTB/SmolLM2-1.7B-Instruct
entry: designs.py:workflow
tools: [tools.py]
