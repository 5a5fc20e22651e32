name: research
model: local/HuggingFaceTB/SmolLM2-1.7B-Instruct
prompt: >-
  You answer questions about the Varnholm islands, of which you know nothing. Use web_search, one
  fact at a time, until you have the answer. Then give it in one sentence.
tools: [web_search]
search: {folder: documents, results: 2}
max_steps: 8
timeout: 1800
