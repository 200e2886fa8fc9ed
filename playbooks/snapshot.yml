---
# Saves a snapshot of embedded etcd on one healthy server.

- name: Save a snapshot
  hosts: all
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - ../roles/k3s_settings
  tasks:
    - ansible.builtin.meta: end_host
      when: not k3s_settings_is_node

    - name: Have the first healthy server save it
      quorate.k3s.snapshot:
        name: "{{ k3s_snapshot_name | default('on-demand') }}"
        servers: "{{ groups[server_group] | default([]) | select('in', ansible_play_hosts_all) }}"
      run_once: true
