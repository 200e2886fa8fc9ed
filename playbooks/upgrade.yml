---
# The same roll as site.yml, with the same settings. It refuses to install a node that has no k3s.
- ansible.builtin.import_playbook: site.yml
  vars:
    k3s_upgrade_only: true
