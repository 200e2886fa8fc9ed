---
# Takes k3s and all its data off the nodes.

- name: Reset the nodes
  hosts: all
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - ../roles/k3s_settings
  tasks:
    - ansible.builtin.meta: end_host
      when: not k3s_settings_is_node

    - name: Uninstall k3s
      quorate.k3s.reset:
      run_once: true
