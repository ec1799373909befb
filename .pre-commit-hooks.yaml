- id: driftctl
  name: driftctl
  description: Stop a commit that loses a function which is still in use, and warn of reverted or repeated work.
  # Only status 86 means findings. Anything else is a fault of driftctl's own, which must not stop a commit.
  entry: sh -c 'PYTHONPATH= driftctl check --hook || test $? -ne 86'
  language: python
  pass_filenames: false
  always_run: true # A commit that only deletes files has none to match.
  verbose: true # Otherwise warnings are hidden, since they pass.
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
