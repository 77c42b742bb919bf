name: abstat
description: Check that a pull request makes nothing slower, and say so in a comment.
inputs:
  arguments:
    description: More arguments for `abstat check`. They are split as by a shell, and not expanded.
    default: ""
  working-directory:
    description: The folder of the project, or of its abstat.toml.
    default: .
  undecided:
    description: >-
      What an undecided gate does. `warn` passes with a warning if noise alone is to blame, `fail`
      always fails, and `pass` always passes.
    default: warn
  comment:
    description: Whether to keep a comment on the pull request up to date.
    default: "true"
  name:
    description: Names the comment, the artifact and the cache. Give each use in a workflow its own.
    default: abstat
  token:
    description: For the comment. The benchmarks are not given it.
    default: ${{ github.token }}
  source:
    description: A wheel of abstat, or anything else that pip installs. By default, the Action's own.
    default: ""
outputs:
  gate:
    description: "`pass`, `fail`, `undecided` or `error`."
    value: ${{ steps.check.outputs.gate }}
  folder:
    description: Where report.md, report.html and record.json are.
    value: ${{ steps.check.outputs.folder }}
runs:
  using: composite
  steps:
    - name: Install abstat
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
      env:
        INPUT_SOURCE: ${{ inputs.source }}

    - name: Fetch the history
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/action/fetch.sh"

    - name: Restore the builds
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/abstat/${{ inputs.name }}/builds
        key: ${{ inputs.name }}:${{ runner.arch }}:${{ github.run_id }}:${{ github.run_attempt }}
        restore-keys: "${{ inputs.name }}:${{ runner.arch }}:"

    - name: Run the check
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: python3 "$GITHUB_ACTION_PATH/action/check.py"
      env:
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_UNDECIDED: ${{ inputs.undecided }}

    - name: Save the builds
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/abstat/${{ inputs.name }}/builds
        key: ${{ inputs.name }}:${{ runner.arch }}:${{ github.run_id }}:${{ github.run_attempt }}

    - name: Upload the report
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.check.outputs.folder }}
        overwrite: true

    - name: Comment
      if: inputs.comment == 'true'
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/action/comment.py"
      env:
        INPUT_FOLDER: ${{ steps.check.outputs.folder }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TOKEN: ${{ inputs.token }}

    - name: Give the verdict
      shell: bash
      run: exit "$INPUT_CODE"
      env:
        INPUT_CODE: ${{ steps.check.outputs.code }}
