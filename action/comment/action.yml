name: abstat comment
description: In a workflow_run workflow, put abstat's report on a pull request from a fork.
inputs:
  name:
    description: The name that the check was given.
    default: abstat
  token:
    description: It needs `actions` to read, and `pull-requests` to write.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Download the report
      uses: actions/download-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/abstat-comment/${{ inputs.name }}
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.token }}

    - name: Comment
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/../comment.py"
      env:
        INPUT_FOLDER: ${{ runner.temp }}/abstat-comment/${{ inputs.name }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TOKEN: ${{ inputs.token }}
