base_url: http://127.0.0.1:38387/v1
model: openai/test-model
price:
  input: 1
  output: 2
prompt: Be brief.
tools:
- tools.py
