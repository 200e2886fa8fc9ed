# Previews a merge request, rolls the cluster on merge, and looks for drift when a schedule starts it.
# Variables of the type "File": SSH_KEY, KNOWN_HOSTS, VAULT_PASSWORD. The runner must reach the hosts,
# and have quorate and ssh. The kubeconfig is skipped, since it must not stay on a runner.

.quorate:
  before_script:
    - chmod 600 "$SSH_KEY"
    - export ANSIBLE_PRIVATE_KEY_FILE="$SSH_KEY" ANSIBLE_VAULT_PASSWORD_FILE="$VAULT_PASSWORD"
    - export ANSIBLE_SSH_EXTRA_ARGS="-o UserKnownHostsFile=$KNOWN_HOSTS"
    # Anybody can write to GitLab's checkout, and there ansible.cfg is only read if it is named.
    - export ANSIBLE_CONFIG="$PWD/ansible.cfg"
  artifacts:
    when: always
    expose_as: Summary
    paths: [summary.md]
    reports:
      junit: junit.xml

preview:
  extends: .quorate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - quorate run k3s.site -i inventory.yml --skip-tags kubeconfig --check --diff --summary summary.md --junit junit.xml

roll:
  extends: .quorate
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  # One roll at a time, and none is cut short by the next.
  resource_group: k3s-roll
  interruptible: false
  script:
    - quorate run k3s.site -i inventory.yml --skip-tags kubeconfig --diff --summary summary.md --junit junit.xml

# It fails, with exit code 10, if the cluster is not what the inventory says.
drift:
  extends: .quorate
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - quorate run k3s.site -i inventory.yml --skip-tags kubeconfig --check --diff --detailed-exitcode
      --summary summary.md --junit junit.xml
