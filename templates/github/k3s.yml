# Previews a pull request, rolls the cluster on merge, and looks for drift by night.
# Secrets: SSH_KEY, VAULT_PASSWORD. Variables: KNOWN_HOSTS, and QUORATE_URL with QUORATE_SHA256
# unless the runner has quorate. The kubeconfig is skipped, since it must not stay on a runner.
name: k3s

on:
  pull_request:
  push:
    branches: ["**"]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  preview:
    # The job holds the key to the hosts, so it is not for forks.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    # A runner that can reach the hosts.
    runs-on: self-hosted
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - id: quorate
        uses: ./.github/actions/quorate
        with:
          arguments: k3s.site -i inventory.yml --skip-tags kubeconfig --check --diff
          ssh-key: ${{ secrets.SSH_KEY }}
          known-hosts: ${{ vars.KNOWN_HOSTS }}
          vault-password: ${{ secrets.VAULT_PASSWORD }}
          url: ${{ vars.QUORATE_URL }}
          sha256: ${{ vars.QUORATE_SHA256 }}
      - name: Comment on the pull request
        if: ${{ !cancelled() }}
        uses: actions/github-script@v7
        env:
          SUMMARY: ${{ steps.quorate.outputs.summary }}
        with:
          script: |
            const body = require('fs').readFileSync(process.env.SUMMARY, 'utf8');
            await github.rest.issues.createComment({ ...context.repo, issue_number: context.issue.number, body });

  roll:
    if: github.event_name == 'push' && github.ref_name == github.event.repository.default_branch
    runs-on: self-hosted
    # One roll at a time, and none is cut short by the next.
    concurrency:
      group: k3s-roll
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/quorate
        with:
          arguments: k3s.site -i inventory.yml --skip-tags kubeconfig --diff
          ssh-key: ${{ secrets.SSH_KEY }}
          known-hosts: ${{ vars.KNOWN_HOSTS }}
          vault-password: ${{ secrets.VAULT_PASSWORD }}
          url: ${{ vars.QUORATE_URL }}
          sha256: ${{ vars.QUORATE_SHA256 }}

  # It fails, with exit code 10, if the cluster is not what the inventory says.
  drift:
    if: github.event_name == 'schedule'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/quorate
        with:
          arguments: k3s.site -i inventory.yml --skip-tags kubeconfig --check --diff --detailed-exitcode
          ssh-key: ${{ secrets.SSH_KEY }}
          known-hosts: ${{ vars.KNOWN_HOSTS }}
          vault-password: ${{ secrets.VAULT_PASSWORD }}
          url: ${{ vars.QUORATE_URL }}
          sha256: ${{ vars.QUORATE_SHA256 }}
