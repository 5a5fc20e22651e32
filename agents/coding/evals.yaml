# Does being able to run the tests make the agent's repairs better?
agents:
  - ../../agents/coding/with-tests.yaml
  - ../../agents/coding/without-tests.yaml
datasets: [../../datasets/coding.yaml] # invented bugs, model-labelled
scorers:
  # -I keeps the agent's files from standing in for Python's own modules.
  - hidden_tests: {command: python3 -I hidden.py, output: all hidden checks passed}
