model: local/HuggingFaceTB/SmolLM2-1.7B-Instruct
prompt_file: german.md
max_steps: 100
timeout: 3600
tools: [tools.py:email_lesen, tools.py:email_verschieben]
