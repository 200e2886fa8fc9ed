---
# Reboots the nodes in the order and the batches of site.yml. It applies no setting.

- name: Discover and decide
  hosts: all
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - role: ../roles/discover
      tags: always
  tasks:
    - name: Check that every node has k3s
      ansible.builtin.fail:
        msg: "k3s is not installed on {{ k3s_settings_plan.blank | join(', ') }}; leave it out with --limit"
      when: k3s_settings_plan.blank | length > 0
      run_once: true

- name: Reboot the servers
  hosts: "{{ groups.k3s_server_roll | default('!all') }}"
  serial: "{{ hostvars[groups.k3s_server_roll[0]].k3s_decision.plan.servers.batches }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - ../roles/k3s_settings
  tasks: &reboot
    - name: Wait until the cluster can spare the node, and drain it
      quorate.k3s.before_reboot:
      # Whatever lets the reboot run must let this run too.
      tags: always

    - name: Reboot, and wait for a new boot id
      ansible.builtin.reboot:
        msg: Reboot by k3s.reboot
        reboot_timeout: "{{ k3s_reboot_timeout | default(600) }}"
  gates:
    - name: Each server so far votes in etcd
      quorate.k3s.etcd_voters:
      when: k3s_server_wait_etcd_voters | bool
      deadline: "{{ k3s_gate_timeout }}"

    - &ready
      name: The node is Ready in this boot
      quorate.k3s.node_ready:
      when: k3s_wait_ready | bool
      deadline: "{{ k3s_gate_timeout }}"

    - &uncordoned
      name: It takes pods again
      quorate.k3s.uncordon:
      deadline: "{{ k3s_gate_timeout }}"

- name: Reboot the agents
  hosts: "{{ groups.k3s_agent_roll | default('!all') }}"
  serial: "{{ hostvars[groups.k3s_agent_roll[0]].k3s_decision.plan.agents.batches }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - ../roles/k3s_settings
  tasks: *reboot
  gates: [*ready, *uncordoned]
