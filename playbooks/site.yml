---
# Installs a k3s cluster, or brings one to what the inventory says: discover, decide, then roll.

- name: Discover and decide
  # The inventory may rename the two groups, which a pattern cannot see. Other hosts are not contacted.
  hosts: all
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - role: ../roles/discover
      tags: always

- name: Prepare the nodes
  hosts: "{{ groups.k3s_server_roll | default([]) + groups.k3s_agent_roll | default([]) or '!all' }}"
  gather_subset: [min]
  become: true
  any_errors_fatal: true
  roles:
    - ../roles/upgrade
    - ../roles/prereq

- name: Roll the servers
  hosts: "{{ groups.k3s_server_roll | default('!all') }}"
  serial: "{{ hostvars[groups.k3s_server_roll[0]].k3s_decision.plan.servers.batches }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - ../roles/server
  gates:
    - name: Each server so far votes in etcd
      quorate.k3s.etcd_voters:
      when: k3s_server_wait_etcd_voters | bool
      deadline: "{{ k3s_gate_timeout }}"

    - &ready
      name: The node is Ready
      quorate.k3s.node_ready:
        name: "{{ k3s_answer.survey.wish.name }}"
        version: "{{ k3s_version }}"
      when: k3s_wait_ready | bool
      deadline: "{{ k3s_gate_timeout }}"

    - &uncordoned
      name: It takes pods again
      quorate.k3s.uncordon:
      when: k3s_service.starting | default(false) or k3s_answer.survey.found.may_be_cordoned
      deadline: "{{ k3s_gate_timeout }}"

    - &proven
      name: What it started from is recorded
      quorate.k3s.record_version:
      deadline: "{{ k3s_gate_timeout }}"

# The founder had nobody to join through when its own batch ran.
- name: Keep the founder from founding again
  hosts: "{{ groups.k3s_server_roll | default('!all') }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - ansible.builtin.import_role:
        name: ../roles/server
        tasks_from: founder

- name: Roll the agents
  hosts: "{{ groups.k3s_agent_roll | default('!all') }}"
  serial: "{{ hostvars[groups.k3s_agent_roll[0]].k3s_decision.plan.agents.batches }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - ../roles/agent
  gates: [*ready, *uncordoned, *proven]
