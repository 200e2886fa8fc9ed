name: Quorate
description: Runs a playbook with Quorate, and shows its summary on the job's page.

inputs:
  arguments:
    description: What follows `quorate run`. Quotes keep words together, and nothing is expanded.
    required: true
  ssh-key:
    description: The private key to log in with. Without it, the runner's own is used.
    default: ""
  known-hosts:
    description: The hosts' public keys, as lines of known_hosts. Without them, the runner's own are used.
    default: ""
  vault-password:
    description: The password of the vault.
    default: ""
  url:
    description: Where to fetch the archive of a Quorate release. Without it, `quorate` must be on the runner.
    default: ""
  sha256:
    description: The checksum of that archive.
    default: ""

outputs:
  summary:
    description: The path of the summary, in Markdown.
    value: ${{ runner.temp }}/quorate/summary.md
  junit:
    description: The path of the JUnit report.
    value: ${{ runner.temp }}/quorate/junit.xml

runs:
  using: composite
  steps:
    - name: Install Quorate
      if: inputs.url != ''
      shell: bash
      env:
        URL: ${{ inputs.url }}
        SHA256: ${{ inputs.sha256 }}
      run: |
        mkdir -p "$RUNNER_TEMP/quorate"
        cd "$RUNNER_TEMP/quorate"
        curl --fail --silent --show-error --location --output release.tar.gz --url "$URL"
        echo "$SHA256  release.tar.gz" | sha256sum --check --strict
        tar -xzf release.tar.gz
        echo "$PWD/bin" >>"$GITHUB_PATH"

    - name: Run the playbook
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        SSH_KEY: ${{ inputs.ssh-key }}
        KNOWN_HOSTS: ${{ inputs.known-hosts }}
        VAULT_PASSWORD: ${{ inputs.vault-password }}
      run: |
        work=$RUNNER_TEMP/quorate
        mkdir -p "$work"
        install -d -m 700 "$work/secrets"
        keep() { (umask 077 && printf '%s\n' "$2" | tr -d '\r' >"$work/secrets/$1"); }
        if [ -n "$SSH_KEY" ]; then
          keep key "$SSH_KEY"
          export ANSIBLE_PRIVATE_KEY_FILE=$work/secrets/key
        fi
        if [ -n "$KNOWN_HOSTS" ]; then
          keep known_hosts "$KNOWN_HOSTS"
          export ANSIBLE_SSH_EXTRA_ARGS="-o 'UserKnownHostsFile=\"$work/secrets/known_hosts\"'"
        fi
        if [ -n "$VAULT_PASSWORD" ]; then
          keep vault "$VAULT_PASSWORD"
          export ANSIBLE_VAULT_PASSWORD_FILE=$work/secrets/vault
        fi
        xargs printf '%s\0' <<<"$ARGUMENTS" >"$work/arguments"
        mapfile -d '' arguments <"$work/arguments"
        unset SSH_KEY VAULT_PASSWORD
        # With exec, a cancelled job's signal reaches Quorate, which ends in order and writes its reports.
        exec quorate run "${arguments[@]}" --summary "$work/summary.md" --junit "$work/junit.xml"

    - name: Show the summary
      if: always()
      shell: bash
      run: |
        rm -rf "$RUNNER_TEMP/quorate/secrets"
        if [ -f "$RUNNER_TEMP/quorate/summary.md" ]; then
          cat "$RUNNER_TEMP/quorate/summary.md" >>"$GITHUB_STEP_SUMMARY"
        fi
