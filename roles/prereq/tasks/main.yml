---
- name: Meet the distribution's needs
  ansible.builtin.include_tasks: "{{ ansible_facts.os_family }}.yml"
  when: ansible_facts.os_family in ['Debian', 'RedHat', 'Suse']

- name: Ask iptables for its version
  ansible.builtin.shell: iptables --version 2>/dev/null || true
  register: k3s_iptables
  check_mode: false
  changed_when: false

- name: Warn of an iptables that piles up rules
  ansible.builtin.debug:
    msg: "{{ k3s_iptables.stdout }} adds duplicate rules without end. Give k3s the flag --prefer-bundled-bin."
  when: k3s_iptables.stdout is search('v1[.]8[.][0-4] ')

- ansible.builtin.import_tasks: kernel.yml

- name: Open the cluster's ports in ufw or firewalld
  quorate.k3s.firewall:
    role: "{{ k3s_answer.survey.wish.role }}"
    network: "{{ k3s_settings_plan.network }}"
  when: manage_firewall | bool

- name: Keep the data in k3s_server_location
  ansible.builtin.include_tasks: location.yml
  when: k3s_server_location.rstrip('/') != '/var/lib/rancher/k3s'
