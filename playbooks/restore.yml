---
# Takes the cluster back to k3s_snapshot, or to the data of the server k3s_restore_on.

- name: Restore etcd on one server
  hosts: all
  gather_facts: false
  become: true
  any_errors_fatal: true
  vars:
    k3s_settings_restoring: true
    k3s_settings_only_look: true
  # Whatever would refuse the roll below does so now, while the cluster still runs.
  roles:
    - ../roles/discover
  tasks:
    - ansible.builtin.meta: end_host
      when: not k3s_settings_is_node

    - name: Fetch the k3s that is to read the snapshot
      quorate.k3s.download:
        assignment: "{{ k3s_settings_assignment }}"
      when: k3s_answer.survey.found.datastore is not none

    - name: Stop the servers, restore one, and set the data of the others aside
      quorate.k3s.restore:
      run_once: true

- ansible.builtin.import_playbook: site.yml
  vars:
    k3s_settings_restoring: true
