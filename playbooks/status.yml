---
# Prints what each node is, and what k3s.site would restart it for. It changes nothing and takes no lock.

- name: Look at the cluster
  hosts: all
  gather_facts: false
  become: true
  check_mode: true
  # A node that is broken or away is what the table is for.
  ignore_unreachable: true
  vars:
    k3s_settings_only_look: true
  roles:
    - role: ../roles/discover
      ignore_errors: true
  tasks:
    - ansible.builtin.meta: end_host
      when: not k3s_settings_is_node

    - name: Compare the node with the inventory
      quorate.k3s.pending:
        assignment: "{{ k3s_settings_assignment }}"
      when: k3s_answer.survey is defined and k3s_decision.plan is defined
      register: k3s_pending
      ignore_errors: true

    - name: Show the nodes
      quorate.k3s.status:
        pending: "{{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, 'k3s_pending') | map('default', {}))) }}"
      run_once: true
